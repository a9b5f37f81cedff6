#include "api/empty_values.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/rules.h"

typedef struct {
    const json_t *object;
    const schema *shape;
    const api_kind *kind;
    fault_list *faults;
} inspection;

static bool has_key(const tree_place *at, const char *key)
{
    return at != NULL && g_strcmp0(at->key, key) == 0;
}

/* Fields without a value */

static const schema *shape_at(const schema *root, const tree_place *at)
{
    if (at->parent == NULL)
        return root;
    const schema *parent = shape_at(root, at->parent);
    if (parent != NULL && parent->items != NULL)
        return parent->items;
    return at->key != NULL ? schema_field(parent, at->key) : NULL;
}

/* Charts write `replicas: null` to leave the size to an autoscaler. */
static bool is_autoscaled(const json_t *object)
{
    return annotation_of(object, ANNOTATION_AUTOSCALER_MIN) != NULL ||
           annotation_of(object, ANNOTATION_REPLICAS_MANAGED_BY) != NULL;
}

/* Null is a mistake only in a number, a switch, a duration, a version or one of the known
 * annotations. Generators write null for other strings, lists and maps to mean "none". */
static bool needs_value(const inspection *self, const tree_place *at)
{
    if (has_key(at->parent, "annotations"))
        return at->key != NULL &&
               (g_str_has_prefix(at->key, ANNOTATION_PREFIX) || strstr(at->key, CLUSTER_GROUP "/"));
    if (has_key(at, "replicas"))
        return !is_autoscaled(self->object);
    const schema *shape = at->key != NULL ? shape_at(self->shape, at) : NULL;
    if (shape == NULL || (shape->required && shape->fallback == NULL))
        return false; /* The schema's check reports it. */
    if (shape->type == SCHEMA_STRING)
        return has_key(at, "version") || shape->format == format_named("duration");
    return shape->type != SCHEMA_ANY && shape->type < SCHEMA_LIST;
}

static void find_nulls(const inspection *self, const tree_place *at, const json_t *value)
{
    if (json_is_null(value) && needs_value(self, at)) {
        g_autofree char *path = place_path(at);
        faults_add(self->faults, FAULT_MISSING, path,
                   "has no value; give one, or leave the field out");
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        find_nulls(self, &(tree_place){.parent = at, .index = i}, json_array_get(value, i));
    tree_each_member(key, member, value)
        find_nulls(self, &(tree_place){.parent = at, .key = key}, member);
}

void check_null_fields(const json_t *object, const schema *shape, fault_list *faults)
{
    inspection self = {.object = object, .shape = shape, .faults = faults};
    const tree_place root = {0}, metadata = {.parent = &root, .key = "metadata"};
    find_nulls(&self, &(tree_place){.parent = &metadata, .key = "annotations"},
               tree_get(object, "metadata.annotations"));
    find_nulls(&self, &(tree_place){.parent = &root, .key = "spec"}, tree_get(object, "spec"));
}

/* Variables without a value */

static bool key_contains(const tree_place *at, const char *word)
{
    g_autofree char *lower = g_ascii_strdown(at != NULL && at->key != NULL ? at->key : "", -1);
    return strstr(lower, word) != NULL;
}

/* Providers' templates take an empty variable for "no key of my own". */
static bool is_ssh_key(const tree_place *at)
{
    return key_contains(at->key != NULL ? at : at->parent, "ssh");
}

/* Whether "" is an ordinary value at `at`. That is assumed for kinds that drover has no schema
 * for. */
static bool takes_empty_text(const inspection *self, const tree_place *at)
{
    if (has_key(at->parent, "metadata"))
        return false;
    return rules_of(self->kind) == NULL || has_key(at, "value") ||
           key_contains(at->parent, "labels") || key_contains(at->parent, "annotations") ||
           key_contains(at->parent, "tags");
}

static bool is_blank(const char *text)
{
    return text != NULL && text[strspn(text, " \t\r\n")] == '\0';
}

/* Replaces the field's earlier faults, which are only consequences of the variable's. */
static void reject(const inspection *self, const char *path, const char *name, const char *cause)
{
    for (size_t i = self->faults->count; i > 0; i--) {
        if (g_str_equal(self->faults->items[i - 1].path, path))
            faults_remove(self->faults, i - 1);
    }
    faults_add(self->faults, FAULT_MISSING, path, "${%.80s} %s", name, cause);
}

mark_type personal_mark(const char *name)
{
    static const char *const of_shell[] = {
        "HOME", "HOSTNAME", "KUBECONFIG", "LANG", "LD_LIBRARY_PATH", "LOGNAME", "OLDPWD",
        "PATH", "PWD",      "SHELL",      "TERM", "TMPDIR",          "USER",    NULL};
    static const char *const tokens[] = {"CI_JOB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "VAULT_TOKEN",
                                         NULL};
    bool is_credential = g_strv_contains(tokens, name);
    for (const provider_table *const *each = provider_tables; *each != NULL; each++)
        is_credential |= (*each)->credential_variables != NULL &&
                         g_strv_contains((*each)->credential_variables, name);
    if (is_credential)
        return MARK_CREDENTIAL;
    return g_strv_contains(of_shell, name) ? MARK_SHELL : 0;
}

static bool is_script(const tree_place *at, const char *text)
{
    return (text != NULL && strchr(text, '\n') != NULL) || key_contains(at->parent, "commands") ||
           has_key(at, "content");
}

/* A script's own variables must not get the operator's values, and a credential belongs only in a
 * Secret. Under the key "value", that is bootstrap data, which goes to every node. */
static void judge_personal(const inspection *self, const tree_place *at, const json_t *value,
                           variable_mark found)
{
    bool is_secret = self->kind == &secret_kind &&
                     (has_key(at->parent, "stringData") || has_key(at->parent, "data"));
    bool is_refused =
        found.type == MARK_CREDENTIAL ? !is_secret : is_script(at, json_string_value(value));
    if (!is_refused && !(is_secret && has_key(at, "value")))
        return;
    g_autofree char *path = place_path(at);
    faults_add(self->faults, FAULT_RULE, path,
               "${%s} would be filled with your own %s; write $${%s} to leave it to the node, or "
               "pass the value in a variable of another name",
               found.name, found.type == MARK_CREDENTIAL ? "credential" : "shell's value",
               found.name);
}

static void judge(const inspection *self, const tree_place *at, const json_t *value,
                  variable_mark found)
{
    if ((found.type & MARK_PERSONAL) != 0) {
        judge_personal(self, at, value, found);
        return;
    }
    if (self->kind != &secret_kind && !g_str_has_suffix(self->kind->group, CLUSTER_GROUP))
        return;
    g_autofree char *path = place_path(at);
    const char *text = json_string_value(value);
    if (found.type == MARK_UNSET) {
        reject(self, path, found.name, "is not set, and has no default");
    } else if (found.type == MARK_OCTAL) {
        if (json_integer_value(value) > 7 && rules_of(self->kind) != NULL)
            reject(self, path, found.name, "starts with 0, so YAML would read it as octal");
    } else if (is_ssh_key(at)) {
        return;
    } else if (value == NULL || json_is_null(value) ||
               (is_blank(text) && !takes_empty_text(self, at))) {
        reject(self, path, found.name, "is empty, which would leave this without a value");
    } else if (found.type == MARK_BLANK && !is_blank(text)) {
        faults_add(self->faults, FAULT_WARNING, path, "${%.80s} is empty", found.name);
    }
}

static void find_marks(const inspection *self, const tree_place *at, const json_t *value,
                       const json_t *marked)
{
    variable_mark found;
    for (const char *rest = json_string_value(marked); substitution_next_mark(&rest, &found);)
        judge(self, at, value, found);
    for (size_t i = 0; i < json_array_size(marked); i++)
        find_marks(self, &(tree_place){.parent = at, .index = i}, json_array_get(value, i),
                   json_array_get(marked, i));
    tree_each_member(key, member, marked) {
        /* In `{${LABELS}}` and `a${SUFFIX}: b`, the mark is in a key. */
        const char *rest = key;
        if (substitution_next_mark(&rest, &found))
            judge(self, at, json_object_size(value) > 0 ? value : NULL, found);
        else
            find_marks(self, &(tree_place){.parent = at, .key = key}, json_object_get(value, key),
                       member);
    }
}

void check_marked_variables(const json_t *object, const json_t *marked, const api_kind *kind,
                            fault_list *faults)
{
    find_marks(&(inspection){.kind = kind, .faults = faults}, &(tree_place){0}, object, marked);
}
