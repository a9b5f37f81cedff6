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

const char *condition_status_text(condition_status value)
{
    if (value == CONDITION_TRUE)
        return "True";
    return value == CONDITION_FALSE ? "False" : "Unknown";
}

condition_status condition_status_parse(const char *text)
{
    if (g_strcmp0(text, "True") == 0)
        return CONDITION_TRUE;
    return g_strcmp0(text, "False") == 0 ? CONDITION_FALSE : CONDITION_UNKNOWN;
}

static condition_status status_of(const json_t *entry)
{
    return entry != NULL ? condition_status_parse(tree_string(entry, "status")) : CONDITION_ABSENT;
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

condition_status condition_get_status(const object_meta *meta, const char *type)
{
    return status_of(find_entry(meta, CONDITIONS, type));
}

/* `wanted` with the reason, message and severity that its entry is to hold. */
static condition as_stored(condition_list list, condition wanted, char **made_reason)
{
    bool is_true = wanted.status == CONDITION_TRUE, is_false = wanted.status == CONDITION_FALSE;
    if (wanted.reason == NULL && !is_true)
        wanted.reason = *made_reason =
            g_strconcat(is_false ? "Not" : "", wanted.type, is_false ? "" : "Unknown", NULL);
    if (list == CONDITIONS)
        return (condition){wanted.type, wanted.status, wanted.reason ? wanted.reason : wanted.type,
                           wanted.message != NULL ? wanted.message : ""};
    if (is_true)
        return (condition){wanted.type, wanted.status};
    const char *severity = wanted.severity != NULL ? wanted.severity : "Info";
    bool has_message = wanted.message != NULL && *wanted.message != '\0';
    return (condition){wanted.type, wanted.status, wanted.reason,
                       has_message ? wanted.message : NULL, is_false ? severity : NULL};
}

static bool holds(const json_t *entry, condition stored)
{
    return g_strcmp0(tree_string(entry, "reason"), stored.reason) == 0 &&
           g_strcmp0(tree_string(entry, "message"), stored.message) == 0 &&
           g_strcmp0(tree_string(entry, "severity"), stored.severity) == 0;
}

/* Keeps an equal string in place, as `text` may be that very one. */
static void set_text(json_t *entry, const char *key, const char *text)
{
    if (g_strcmp0(tree_string(entry, key), text) != 0)
        tree_set_string(entry, key, text);
}

static void fill_entry(json_t *entry, condition stored)
{
    g_autofree char *message =
        stored.message != NULL
            ? g_utf8_make_valid(stored.message, (gssize)strnlen(stored.message, LONGEST_MESSAGE))
            : NULL;
    set_text(entry, "status", condition_status_text(stored.status));
    set_text(entry, "reason", stored.reason);
    set_text(entry, "message", message);
    set_text(entry, "severity", stored.severity);
}

void condition_set(object_meta *meta, condition_list list, condition wanted, instant now)
{
    const json_t *entries = tree_get(meta->tree, path_of(list));
    size_t index = 0;
    while (index < json_array_size(entries) &&
           !tree_is(json_array_get(entries, index), "type", wanted.type))
        index++;
    const json_t *present = json_array_get(entries, index);
    if (wanted.status == CONDITION_ABSENT) {
        if (present != NULL)
            json_array_remove(tree_unshare(meta->tree, path_of(list)), index);
        return;
    }

    g_autofree char *made_reason = NULL;
    condition stored = as_stored(list, wanted, &made_reason);
    bool moves = wanted.restarts || status_of(present) != wanted.status;
    bool is_behind =
        list == CONDITIONS && tree_int(present, "observedGeneration", -1) != meta->generation;
    if (!moves && !is_behind && holds(present, stored))
        return;

    json_t *own = tree_ensure_array(meta->tree, path_of(list));
    if (present == NULL)
        json_array_append_new(own, json_pack("{ss}", "type", wanted.type));
    json_t *entry = tree_unshare_item(own, index);
    fill_entry(entry, stored);
    if (moves)
        tree_set_string(entry, "lastTransitionTime", instant_format(now).text);
    if (is_behind)
        tree_set(entry, "observedGeneration", json_integer(meta->generation));
}
