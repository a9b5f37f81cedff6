/* From what an importer has found to manifests that a person can keep. */
#include <string.h>

#include "api/core/kinds.h"
#include "api/core/policy.h"
#include "api/kubernetes/kinds.h"
#include "api/manifest.h"
#include "api/names.h"
#include "app/import.h"
#include "base/digest.h"
#include "base/substitute.h"
#include "schema/schema.h"

enum {
    LONGEST_NAME = 50, /* Leaves room in a label for a digest. */
    COMMENT_WIDTH = 98,
};

typedef struct {
    arena *memory;
    import_result *result;
    const char *secrets_path;
    GString *secrets;
    json_t *names; /* Those that pools have taken. */
} writer;

/* Names */

char *import_object_name(const char *cloud_name)
{
    GString *name = g_string_new(NULL);
    for (const char *at = cloud_name; *at != '\0' && name->len < LONGEST_NAME; at++) {
        if (g_ascii_isalnum(*at))
            g_string_append_c(name, g_ascii_tolower(*at));
        else if (name->len > 0 && !g_str_has_suffix(name->str, "-"))
            g_string_append_c(name, '-');
    }
    if (g_str_has_suffix(name->str, "-"))
        g_string_truncate(name, name->len - 1);
    return g_string_free(name->len > 0 ? name : g_string_append(name, "imported"), false);
}

static const char *take_name(const writer *self, const imported_group *group)
{
    const char *name = arena_text(self->memory, import_object_name(group->name));
    if (json_object_get(self->names, name) != NULL) {
        g_autofree char *title = g_strconcat(group->noun, group->name, NULL);
        name = arena_printf(self->memory, "%s-%.6s", name, digest_of_text(title).text);
    }
    json_object_set_new(self->names, name, json_true());
    return name;
}

/* Text */

/* Names and tags come from the cloud, and no character of theirs may end the comment. */
static char *on_one_line(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *line = g_string_new(NULL);
    for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar next = g_utf8_get_char(at);
        g_string_append_unichar(line, g_unichar_isgraph(next) ? next : ' ');
    }
    return g_string_free(line, false);
}

G_GNUC_PRINTF(2, 3) static void add_comment(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = on_one_line(sentence);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    size_t start = text->len;
    g_string_append_c(text, '#');
    for (char **word = words; *word != NULL; word++) {
        if (word != words && text->len - start + strlen(*word) >= COMMENT_WIDTH) {
            start = text->len + 1;
            g_string_append(text, "\n#  ");
        }
        g_string_append_printf(text, " %s", *word);
    }
    g_string_append_c(text, '\n');
}

static void drop_defaults(const schema *shape, json_t *value)
{
    tree_each_member(key, member, shape != NULL ? value : NULL) {
        const schema *field = schema_field(shape, key);
        if (field != NULL && !field->required && tree_equal(field->fallback, member))
            json_object_del(value, key);
        else
            drop_defaults(field, member);
    }
}

/* Takes over `annotations`, which may be NULL, and `spec`. */
static void add_object(GString *text, const api_kind *kind, const char *name, json_t *annotations,
                       json_t *spec)
{
    g_autofree char *version = kind_api_version(kind, kind->version ? kind->version : "v1beta1");
    json_auto_t *object =
        json_pack("{ss ss s{ss so*} so}", "apiVersion", version, "kind", kind->name, "metadata",
                  "name", name, "annotations", annotations, "spec", spec);
    if (kind->version != NULL)
        drop_defaults(schema_find(kind->name, kind->version), object);
    g_autofree char *yaml = yaml_dump_compact(object);
    g_string_append(text, yaml);
}

static json_t *reference_to(const api_kind *kind, const char *name)
{
    return json_pack("{ss ss ss}", "apiGroup", kind->group, "kind", kind->name, "name", name);
}

static const char *escaped(const writer *self, const GString *text)
{
    return arena_text(self->memory, substitution_escape(text->str));
}

static const char *joined(const writer *self, const json_t *phrases)
{
    GString *text = g_string_new(NULL);
    tree_each(phrase, phrases)
        g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "", json_string_value(phrase));
    return arena_text(self->memory, g_string_free(text, false));
}

/* Groups */

static void add_secret(const writer *self, GString *text, const char *name, GBytes *user_data)
{
    gsize length = 0;
    const char *bytes = g_bytes_get_data(user_data, &length);
    json_auto_t *secret =
        json_pack("{ss ss s{ss s{ss}}}", "apiVersion", "v1", "kind", secret_kind.name, "metadata",
                  "name", name, "labels", LABEL_CLUSTER, self->result->cluster.name);
    if (g_utf8_validate_len(bytes, length, NULL))
        tree_set(secret, "stringData.value", json_stringn(bytes, length));
    else
        tree_set_string(secret, "data.value",
                        arena_text(self->memory, g_base64_encode((const guchar *)bytes, length)));
    g_autofree char *yaml = yaml_dump_compact(secret);
    g_string_append(text, yaml);
}

static void add_remarks(const writer *self, GString *text, const imported_group *group)
{
    add_comment(text, "%c%s %s", g_ascii_toupper(*group->noun), group->noun + 1, group->name);
    if (group->other_owner != NULL)
        add_comment(text,
                    "Its tags say that %s manages it. Remove it there, without destroying it.",
                    group->other_owner);
    if (group->sized_by != NULL)
        add_comment(text, "Its size, now %d, is left to %s.", group->replicas, group->sized_by);
    if (json_array_size(group->kept) > 0)
        add_comment(text, "Not shown here, and kept: %s.", joined(self, group->kept));
    if (group->user_data != NULL && !group->is_user_data_harmless)
        add_comment(text,
                    "Its user data may hold a secret, and is in %s. Until that is applied, "
                    "the group keeps the user data that it has.",
                    self->secrets_path);
    tree_each(note, group->notes)
        add_comment(text, "%s", json_string_value(note));
}

static void add_pool(const writer *self, GString *text, const imported_group *group,
                     const char *name, const char *secret)
{
    const char *cluster = self->result->cluster.name;
    bool is_sized = group->sized_by != NULL;
    json_t *machine =
        json_pack("{ss so* s{ss} so}", "clusterName", cluster, "version",
                  group->version != NULL ? json_sprintf("v%s", group->version) : NULL, "bootstrap",
                  "dataSecretName", secret, "infrastructureRef", reference_to(group->kind, name));
    bool is_paced = !pool_capabilities_of(group->kind)->managed;
    json_t *annotations =
        is_sized || is_paced
            ? json_pack("{ss* ss*}", ANNOTATION_REPLICAS_MANAGED_BY, is_sized ? "true" : NULL,
                        ANNOTATION_WAIT_FOR_WORKLOADS, is_paced ? "true" : NULL)
            : NULL;
    add_object(text, &machine_pool_kind, name, annotations,
               json_pack("{ss so* sO* s{so}}", "clusterName", cluster, "replicas",
                         is_sized ? NULL : json_integer(group->replicas), "failureDomains",
                         json_array_size(group->zones) > 0 ? group->zones : NULL, "template",
                         "spec", machine));
    g_string_append(text, "---\n");
    add_object(
        text, group->kind, name,
        json_pack("{ssss}", ANNOTATION_ADOPT, ADOPT_UNOWNED, ANNOTATION_IMPORTED, group->name),
        tree_copy(group->spec));
}

/* The first reason for which `apply` would refuse the text, or NULL. */
static const char *first_fault(const writer *self, const char *text)
{
    g_autoptr(manifest_set) set = manifests_new((manifest_options){.variables = (char *[]){NULL}});
    manifests_load_text(set, "-", text);
    for (size_t i = 0; i < manifests_count(set); i++) {
        const manifest *each = manifests_get(set, i);
        for (size_t j = 0; j < each->faults.count; j++) {
            if (each->faults.items[j].class != FAULT_WARNING)
                return arena_text(self->memory,
                                  manifest_describe_fault(each, &each->faults.items[j]));
        }
    }
    return NULL;
}

/* Returns why the group is left out, or NULL. */
static const char *write_group(const writer *self, const imported_group *group)
{
    const char *name = take_name(self, group);
    const char *secret =
        group->user_data != NULL ? arena_printf(self->memory, "%s-bootstrap", name) : "";
    g_autoptr(GString) text = g_string_new(NULL);
    add_remarks(self, text, group);
    add_pool(self, text, group, name, secret);
    if (group->user_data != NULL && group->is_user_data_harmless)
        add_secret(self, g_string_append(text, "---\n"), secret, group->user_data);

    imported_text *written = arena_array(self->memory, imported_text, 1);
    *written = (imported_text){.name = name, .text = escaped(self, text)};
    const char *refusal = first_fault(self, written->text);
    if (refusal != NULL)
        return arena_printf(self->memory, "no valid manifest describes it (%s)", refusal);
    g_ptr_array_add(self->result->groups, written);
    if (group->user_data != NULL && !group->is_user_data_harmless)
        add_secret(self, g_string_append(self->secrets, self->secrets->len > 0 ? "---\n" : ""),
                   secret, group->user_data);
    return NULL;
}

/* The cluster */

static void add_cluster(const writer *self, GString *text, const import_request *request,
                        const imported_fleet *fleet)
{
    const char *name = self->result->cluster.name;
    add_object(text, &cluster_kind, name, NULL,
               json_pack("{so}", request->is_managed ? "controlPlaneRef" : "infrastructureRef",
                         reference_to(fleet->kind, name)));
    g_string_append(text, "---\n");
    bool needs_name = !fleet->spec_names_cluster && !g_str_equal(name, request->cluster);
    add_object(text, fleet->kind, name,
               json_pack("{ss ss*}", ANNOTATION_MANAGED_BY, "external", ANNOTATION_IMPORTED,
                         needs_name ? request->cluster : NULL),
               tree_copy(fleet->spec));
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(imported_group *const *)a)->name, (*(imported_group *const *)b)->name);
}

void import_write(import_result *result, const import_request *request, const imported_fleet *fleet,
                  const char *secrets_path)
{
    arena *memory = result->memory;
    g_autoptr(GString) secrets = g_string_new(NULL), text = g_string_new(NULL);
    writer self = {.memory = memory,
                   .result = result,
                   .secrets_path = secrets_path,
                   .secrets = secrets,
                   .names = arena_tree(memory, json_object())};
    result->cluster.name = arena_text(memory, import_object_name(request->cluster));
    result->groups = arena_list(memory);
    result->warnings = arena_tree(memory, json_array());

    add_comment(text, "The workers of cluster %s in %s.", request->cluster, request->place);
    add_comment(text, "Keep each " ANNOTATION_IMPORTED ": it is the name in the cloud.");
    g_ptr_array_sort(fleet->groups, by_name);
    array_each(const imported_group, group, fleet->groups) {
        const char *left_out = group->left_out ? group->left_out : write_group(&self, group);
        if (left_out != NULL) {
            json_t *warning =
                json_sprintf("Left out %s %s: %s.", group->noun, group->name, left_out);
            add_comment(text, "%s", json_string_value(warning));
            json_array_append_new(result->warnings, warning);
        } else if (group->other_owner != NULL) {
            json_array_append_new(
                result->warnings,
                json_sprintf("%s still manages %s %s, by its tags, and would undo "
                             "drover's changes. Remove the group there, without "
                             "destroying it.",
                             group->other_owner, group->noun, group->name));
        }
    }
    add_cluster(&self, text, request, fleet);
    result->cluster.text = escaped(&self, text);
    result->secrets = secrets->len > 0 ? escaped(&self, secrets) : NULL;
}
