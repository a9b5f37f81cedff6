#include "webhook/review.h"

#include <string.h>

#include "api/core/name_template.h"

enum {
    NAME_PREFIX_LIMIT = 58
};

static json_t *answer_to(const json_t *review, json_t *response)
{
    tree_set_string(response, "uid", tree_string(review, "request.uid"));
    return json_pack("{ss* ss* so}", "apiVersion", tree_string(review, "apiVersion"), "kind",
                     tree_string(review, "kind"), "response", response);
}

/* Admission */

static char *pointer_to(const char *parent, const char *key)
{
    GString *step = g_string_new(key);
    g_string_replace(step, "~", "~0", 0);
    g_string_replace(step, "/", "~1", 0);
    g_string_prepend_c(step, '/');
    return g_string_free(g_string_prepend(step, parent), false);
}

/* Appends the JSON patch (RFC 6902) that adds what `to` has and `from` lacks. It removes nothing:
 * a CRD that was taken over can have fields that drover's schema does not know. */
static void add_differences(json_t *patch, const char *pointer, const json_t *from, json_t *to)
{
    if (json_is_object(from) && json_is_object(to)) {
        tree_each_member(key, value, to) {
            const json_t *old = json_object_get(from, key);
            g_autofree char *below = tree_equal(old, value) ? NULL : pointer_to(pointer, key);
            if (below != NULL)
                add_differences(patch, below, old, value);
        }
    } else if (json_is_array(from) && json_array_size(from) == json_array_size(to)) {
        for (size_t i = 0; i < json_array_size(to); i++) {
            g_autofree char *below = g_strdup_printf("%s/%zu", pointer, i);
            add_differences(patch, below, json_array_get(from, i), json_array_get(to, i));
        }
    } else if (!tree_equal(from, to)) {
        json_array_append_new(patch, json_pack("{ss ss sO}", "op", from ? "replace" : "add", "path",
                                               pointer, "value", to));
    }
}

/* The server would do this only after admission, but defaults such as selectors need the name. */
static void generate_name(json_t *object, guint32 random)
{
    const char *prefix = tree_string(object, "metadata.generateName");
    if (prefix == NULL || tree_string(object, "metadata.name") != NULL)
        return;
    tree_set(object, "metadata.name",
             json_sprintf("%.*s%s", NAME_PREFIX_LIMIT, prefix, name_suffix_of(random).text));
}

static json_t *allow(const json_t *sent, json_t *admitted)
{
    json_t *response = json_pack("{sb}", "allowed", true);
    json_auto_t *patch = json_array();
    add_differences(patch, "", sent, admitted);
    if (json_array_size(patch) > 0) {
        g_autofree char *text = tree_dump(patch);
        g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
        tree_set_string(response, "patchType", "JSONPatch");
        tree_set_string(response, "patch", encoded);
    }
    return response;
}

/* With the reason "Invalid" and no causes, kubectl would print no message. */
static json_t *reject(const json_t *request, const GError *error)
{
    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    return json_pack("{sb s{si ss ss s{ss* ss* s[{ss}]}}}", "allowed", false, "status", "code", 422,
                     "reason", "Invalid", "message", message, "details", "kind",
                     tree_string(request, "kind.kind"), "name", tree_string(request, "name"),
                     "causes", "message", message);
}

json_t *review_admission(json_t *review, const admission_context *context, guint32 random)
{
    const json_t *request = tree_get(review, "request");
    json_t *sent = tree_get(request, "object"), *old = tree_get(request, "oldObject");
    if (!json_is_object(sent != NULL ? sent : old))
        return NULL;
    tree_set(sent, "metadata.managedFields", NULL);
    tree_set(old, "metadata.managedFields", NULL);

    g_autoptr(GError) error = NULL;
    json_auto_t *admitted = tree_copy(sent);
    generate_name(admitted, random);
    bool allowed = sent != NULL ? api_admit(admitted, old, context, &error)
                                : api_admit_delete(old, context, &error);
    return answer_to(review, allowed ? allow(sent, admitted) : reject(request, error));
}

json_t *review_waived(const json_t *review)
{
    return answer_to(review, allow(NULL, NULL));
}

json_t *review_refused(const json_t *review, const GError *error)
{
    return answer_to(review, reject(tree_get(review, "request"), error));
}

const api_kind *review_kind(const json_t *review)
{
    const json_t *object = tree_get(review, "request.object");
    return kind_of_object(object != NULL ? object : tree_get(review, "request.oldObject"));
}

/* Conversion */

/* The server checks or takes these, and puts the rest back as it was. */
static const char *const kept_metadata[] = {"name",   "namespace",   "uid",
                                            "labels", "annotations", NULL};

json_t *review_conversion(json_t *review, const admission_context *context)
{
    const char *wanted = tree_string(review, "request.desiredAPIVersion");
    const char *slash = wanted != NULL ? strchr(wanted, '/') : NULL;
    if (slash == NULL)
        return NULL;

    json_t *objects = tree_ensure_array(review, "request.objects");
    tree_each(object, objects) {
        tree_keep_only(tree_get(object, "metadata"), kept_metadata);
        g_autoptr(GError) error = NULL;
        if (!api_convert_in_place(object, slash + 1, context, &error))
            return answer_to(review, json_pack("{s{ss so*}}", "result", "status", "Failure",
                                               "message", json_string(error->message)));
    }
    return answer_to(review, json_pack("{s{ss} sO}", "result", "status", "Success",
                                       "convertedObjects", objects));
}
