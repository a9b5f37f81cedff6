#include "api/rules.h"

const api_version *rules_version(const kind_rules *rules, const char *name)
{
    for (const api_version *version = rules->versions; version->name != NULL; version++) {
        if (g_strcmp0(version->name, name) == 0)
            return version;
    }
    return NULL;
}

char *rules_version_names(const kind_rules *rules)
{
    GString *names = g_string_new(NULL);
    for (const api_version *version = rules->versions; version->name != NULL; version++)
        g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", version->name);
    return g_string_free(names, false);
}

void review_reject(const review *r, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    faults_addv(r->faults, FAULT_RULE, path, format, arguments);
    va_end(arguments);
}

void review_warn(const review *r, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    faults_addv(r->faults, FAULT_WARNING, path, format, arguments);
    va_end(arguments);
}

void review_default(const review *r, const char *path, json_t *value)
{
    if (tree_get(r->object, path) == NULL && value != NULL)
        tree_set(r->object, path, value);
    else
        json_decref(value);
}

void review_immutable(const review *r, const char *path)
{
    if (r->old != NULL && !tree_equal(tree_get(r->old, path), tree_get(r->object, path)))
        review_reject(r, path, "cannot be changed");
}

void review_immutable_template(const review *r)
{
    const char *path = "spec.template.spec";
    if (!tree_equal(tree_get(r->old, path), tree_get(r->object, path)))
        review_reject(r, path,
                      "cannot be changed: give the template a new name, and refer to that");
}

void review_immutable_once_set(const review *r, const char *path)
{
    if (tree_get(r->old, path) != NULL && !tree_is(r->old, path, ""))
        review_immutable(r, path);
}
