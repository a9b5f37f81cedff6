#include "api/condition.h"

#include <string.h>

enum {
    LONGEST_MESSAGE = 8192 /* The schemas allow 10240 in the older form. */
};

static const char *path_of(condition_list list)
{
    return list == CONDITIONS_DEPRECATED ? "status.deprecated.v1beta1.conditions"
                                         : "status.conditions";
}

const char *truth_text(truth value)
{
    if (value == TRUTH_TRUE)
        return "True";
    return value == TRUTH_FALSE ? "False" : "Unknown";
}

truth truth_parse(const char *text)
{
    if (g_strcmp0(text, "True") == 0)
        return TRUTH_TRUE;
    return g_strcmp0(text, "False") == 0 ? TRUTH_FALSE : TRUTH_UNKNOWN;
}

static truth status_of(const json_t *entry)
{
    return entry != NULL ? truth_parse(tree_string(entry, "status")) : TRUTH_ABSENT;
}

static json_t *find_entry(const object_meta *meta, condition_list list, const char *type)
{
    return tree_find(tree_get(meta->tree, path_of(list)), "type", type);
}

condition condition_get(const object_meta *meta, condition_list list, const char *type)
{
    const json_t *entry = find_entry(meta, list, type);
    return (condition){
        .type = type,
        .status = status_of(entry),
        .reason = tree_string(entry, "reason"),
        .message = tree_string(entry, "message"),
        .severity = tree_string(entry, "severity"),
        .since = instant_parse(tree_string(entry, "lastTransitionTime")),
    };
}

truth condition_status(const object_meta *meta, const char *type)
{
    return status_of(find_entry(meta, CONDITIONS, type));
}

static void remove_entry(object_meta *meta, condition_list list, const json_t *entry)
{
    json_t *entries = tree_get(meta->tree, path_of(list));
    for (size_t i = json_array_size(entries); i-- > 0;) {
        if (json_array_get(entries, i) == entry)
            json_array_remove(entries, i);
    }
}

/* Keeps an equal string in place: this runs for every condition of every pass. */
static void set_text(json_t *entry, const char *key, const char *text)
{
    if (g_strcmp0(tree_string(entry, key), text) != 0)
        tree_set_string(entry, key, text);
}

static void set_message(json_t *entry, const char *message)
{
    if (message == NULL || tree_is(entry, "message", message)) {
        set_text(entry, "message", message);
        return;
    }
    g_autofree char *cut = g_utf8_make_valid(message, (gssize)strnlen(message, LONGEST_MESSAGE));
    set_text(entry, "message", cut);
}

void condition_set(object_meta *meta, condition_list list, condition wanted, instant now)
{
    json_t *entry = find_entry(meta, list, wanted.type);
    if (wanted.status == TRUTH_ABSENT) {
        remove_entry(meta, list, entry);
        return;
    }
    bool changes = status_of(entry) != wanted.status;
    if (entry == NULL) {
        entry = json_pack("{ss}", "type", wanted.type);
        json_array_append_new(tree_ensure_array(meta->tree, path_of(list)), entry);
    }
    set_text(entry, "status", truth_text(wanted.status));
    if (changes || wanted.restarts)
        tree_set_string(entry, "lastTransitionTime", instant_format(now).text);

    bool is_true = wanted.status == TRUTH_TRUE, is_false = wanted.status == TRUTH_FALSE;
    g_autofree char *usual = NULL;
    if (wanted.reason == NULL && !is_true)
        wanted.reason = usual =
            g_strconcat(is_false ? "Not" : "", wanted.type, is_false ? "" : "Unknown", NULL);
    bool has_message = wanted.message != NULL && *wanted.message != '\0';
    if (list == CONDITIONS) {
        set_text(entry, "reason", wanted.reason != NULL ? wanted.reason : wanted.type);
        set_message(entry, has_message ? wanted.message : "");
        tree_set(entry, "observedGeneration", json_integer(meta->generation));
    } else {
        const char *severity = wanted.severity != NULL ? wanted.severity : "Info";
        set_text(entry, "reason", is_true ? NULL : wanted.reason);
        set_message(entry, has_message && !is_true ? wanted.message : NULL);
        set_text(entry, "severity", is_false ? severity : NULL);
    }
}
