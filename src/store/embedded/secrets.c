/* Secret values stay in memory. The file has a digest, keyed with its identity. */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "store/embedded/internal.h"
#include "store/embedded/redact.h"

static json_t *values_of(const json_t *secret)
{
    json_t *values = json_object();
    json_object_update(values, tree_get(secret, "data"));
    tree_each_member(key, text, tree_get(secret, "stringData")) {
        g_autofree char *encoded =
            g_base64_encode((const guchar *)json_string_value(text), json_string_length(text));
        json_object_set_new(values, key, json_string(encoded));
    }
    return values;
}

static char *digest_of(const embedded *self, const json_t *values)
{
    const char *identity = state_file_setting(self->file, SETTING_IDENTITY);
    g_autofree char *text = tree_dump_sorted(values);
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)identity, strlen(identity),
                                     text, -1);
}

json_t *secret_seal(const embedded *self, json_t *secret)
{
    bool has_values = tree_get(secret, "data") != NULL || tree_get(secret, "stringData") != NULL;
    json_t *values = has_values ? values_of(secret) : NULL;
    secret_redact(secret);
    if (has_values) {
        g_autofree char *digest = digest_of(self, values);
        meta_set_annotation(&(object_meta){secret}, ANNOTATION_SECRET_DIGEST, digest);
    }
    return values;
}

json_t *embedded_open(embedded *self, catalog_entry *found)
{
    json_auto_t *object = catalog_open(self->objects, found);
    if (found->values == NULL)
        return g_steal_pointer(&object);
    json_t *whole = json_copy(object);
    json_object_set(whole, "data", found->values);
    return whole;
}

bool embedded_recall(embedded *self, catalog_entry *found, GError **error)
{
    if (found->kind != &secret_kind || found->values != NULL)
        return true;
    json_auto_t *secret = catalog_open(self->objects, found);
    const object_meta meta = {.tree = secret};
    const char *digest = meta_annotation(&meta, ANNOTATION_SECRET_DIGEST);
    if (digest == NULL)
        return true;

    secret_source source = self->secrets;
    json_auto_t *recalled = source.recall != NULL ? source.recall(source.data, secret) : NULL;
    json_auto_t *candidates =
        json_is_array(recalled) ? json_incref(recalled) : json_pack("[O?]", recalled);
    tree_each(candidate, candidates) {
        json_auto_t *values = values_of(candidate);
        g_autofree char *actual = digest_of(self, values);
        if (g_str_equal(actual, digest)) {
            found->values = g_steal_pointer(&values);
            return true;
        }
    }
    const char *file = meta_annotation(&meta, ANNOTATION_SECRET_SOURCE);
    /* A Secret that a controller made is returned without its values, so that it is made again. */
    if (file == NULL && (meta_controller(&meta).kind != NULL || self->is_workload))
        return true;
    return fail(
        error, ERROR_FAILED,
        "the state file keeps no values of Secret %s, and %s %s them; give its file with -f",
        found->key, file != NULL ? file : "no file",
        file != NULL ? "no longer has" : "is known to have");
}
