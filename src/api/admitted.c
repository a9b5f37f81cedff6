#include "api/admitted.h"

#include <string.h>

#include "api/meta.h"
#include "api/names.h"
#include "api/rules.h"

/* A pool's controller writes it, and it could outgrow an annotation. */
#define INSTANCE_LIST "spec.providerIDList"

void admitted_record(json_t *object)
{
    const kind_rules *rules = rules_of(kind_of_object(object));
    if (rules == NULL || rules->check_update == NULL)
        return;
    json_auto_t *record = json_pack("{so* ss*}", "spec", tree_copy(tree_get(object, "spec")),
                                    "imported", annotation_of(object, ANNOTATION_IMPORTED));
    tree_set(record, INSTANCE_LIST, NULL);
    g_autofree char *text = tree_dump_sorted(record);
    annotate(object, ANNOTATION_ADMITTED, text);
}

static json_t *without_record(const json_t *stored)
{
    json_t *object = tree_copy(stored);
    annotate(object, ANNOTATION_ADMITTED, NULL);
    return object;
}

json_t *admitted_form(const json_t *stored)
{
    json_t *form = without_record(stored);
    const char *text = annotation_of(stored, ANNOTATION_ADMITTED);
    json_auto_t *record = text != NULL ? tree_parse(text, strlen(text), NULL) : NULL;
    if (json_is_object(tree_get(record, "spec"))) {
        tree_set(form, "spec", tree_copy(tree_get(record, "spec")));
        tree_set(form, INSTANCE_LIST, tree_copy(tree_get(stored, INSTANCE_LIST)));
        annotate(form, ANNOTATION_IMPORTED, tree_string(record, "imported"));
    }
    return form;
}

json_t *admitted_read(const json_t *stored, GError **error)
{
    json_t *object = without_record(stored);
    json_auto_t *before = admitted_form(stored);
    GError **wanted = tree_get(stored, "metadata.deletionTimestamp") == NULL ? error : NULL;
    /* An update is forgiven the faults that were there before it, so the object must pass as a new
     * one too. */
    if (tree_equal(object, before) || api_admit(object, before, NULL, wanted))
        api_admit(object, NULL, NULL, wanted);
    return object;
}
