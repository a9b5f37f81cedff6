#include "providers/aws/sim/account.h"

#include <string.h>

#define PREFIX "aws/"

enum {
    MOST_TAGS = 50
};

json_t *sim_reject(sim_call *call, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    call->code = code;
    call->message = arena_text(call->memory, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return NULL;
}

bool sim_ends_as_dry_run(sim_call *call)
{
    return tree_is(call->params, "DryRun", "true") &&
           sim_reject(call, "DryRunOperation", "The request would have succeeded.") == NULL;
}

const char *sim_text(const sim_call *call, const char *param)
{
    return tree_string(call->params, param);
}

int sim_number(const json_t *tree, const char *path, int absent)
{
    const char *text = tree_string(tree, path);
    gint64 number = tree_int(tree, path, absent);
    if (text != NULL)
        g_ascii_string_to_signed(text, 10, -G_MAXINT / 256, G_MAXINT / 256, &number, NULL);
    return (int)number;
}

bool sim_is_missing(const char *name)
{
    return name != NULL && strstr(name, "missing") != NULL;
}

const char *sim_new_id(sim_call *call, const char *prefix)
{
    loop *events = world_loop(call->cloud->shared);
    guint32 first = loop_random(events), second = loop_random(events);

    /* The time is mixed in, as a later run on the same world may draw the same numbers. */
    return sim_id_for(
        call, prefix,
        arena_printf(call->memory, "%x %x %" G_GINT64_FORMAT, first, second, call->now));
}

const char *sim_id_for(sim_call *call, const char *prefix, const char *seed)
{
    return arena_printf(call->memory, "%s0%.16s", prefix, digest_of_text(seed).text);
}

static void set_resource(json_t *all, const char *kind, const char *key, json_t *resource)
{
    if (resource != NULL)
        json_object_set(tree_ensure_object(all, kind), key, resource);
    else
        json_object_del(tree_get(all, kind), key);
}

void account_load(sim_aws *self)
{
    self->present = json_object();
    self->user_data = json_object();
    self->unsaved = json_object();
    json_auto_t *kept = world_load(self->shared, PREFIX);
    tree_each_member(path, resource, kept) {
        g_auto(GStrv) parts = g_strsplit(path, "/", 2);
        if (g_strv_length(parts) == 2)
            set_resource(self->present, parts[0], parts[1], resource);
    }
    self->visible = tree_copy(self->present);
}

void account_clear(sim_aws *self)
{
    g_queue_clear_full(&self->unseen, tree_release);
    json_decref(self->present);
    json_decref(self->user_data);
    json_decref(self->unsaved);
    json_decref(self->visible);
}

static const char *key_of(sim_call *call, const char *name)
{
    return arena_printf(call->memory, "%s/%s", call->region, name != NULL ? name : "");
}

static json_t *catch_up(sim_call *call)
{
    sim_aws *self = call->cloud;
    for (json_t *next; (next = g_queue_peek_head(&self->unseen)) != NULL &&
                       tree_int(next, "when", 0) + self->faults.lag <= call->now;) {
        set_resource(self->visible, tree_string(next, "kind"), tree_string(next, "key"),
                     tree_get(next, "resource"));
        json_decref(g_queue_pop_head(&self->unseen));
    }
    return self->visible;
}

json_t *account_get(sim_call *call, const char *kind, const char *name)
{
    return json_object_get(tree_get(call->cloud->present, kind), key_of(call, name));
}

void account_put(sim_call *call, const char *kind, const char *name, json_t *resource)
{
    sim_aws *self = call->cloud;
    const char *key = key_of(call, name);
    world_save(self->shared, arena_printf(call->memory, PREFIX "%s/%s", kind, key), resource);
    g_queue_push_tail(&self->unseen,
                      json_pack("{sI ss ss so*}", "when", (json_int_t)call->now, "kind", kind,
                                "key", key, "resource", tree_copy(resource)));
    set_resource(self->present, kind, key, resource);
    catch_up(call);
}

void account_remove(sim_call *call, const char *kind, const char *name)
{
    arena_tree(call->memory, json_incref(account_get(call, kind, name))); /* `name` may be in it. */
    account_put(call, kind, name, NULL);
}

json_t *account_get_unsaved(sim_call *call, const char *name)
{
    return json_object_get(call->cloud->unsaved, key_of(call, name));
}

void account_put_unsaved(sim_call *call, const char *name, const json_t *value)
{
    if (value != NULL)
        json_object_set_new(call->cloud->unsaved, key_of(call, name), tree_copy(value));
    else
        json_object_del(call->cloud->unsaved, key_of(call, name));
}

json_t *account_view(sim_call *call, const char *kind, const char *name)
{
    return json_object_get(tree_get(catch_up(call), kind), key_of(call, name));
}

static json_t *in_region(sim_call *call, const json_t *all, const char *kind)
{
    const char *prefix = key_of(call, "");
    json_t *found = arena_tree(call->memory, json_array());
    tree_each_member(key, resource, tree_get(all, kind)) {
        if (g_str_has_prefix(key, prefix))
            json_array_append(found, resource);
    }
    return found;
}

json_t *account_get_all(sim_call *call, const char *kind)
{
    return in_region(call, call->cloud->present, kind);
}

json_t *account_view_all(sim_call *call, const char *kind)
{
    return in_region(call, catch_up(call), kind);
}

bool account_step(sim_call *call, const char *kind, bool (*step)(sim_call *call, json_t *resource))
{
    bool changing = false;
    tree_each_member(key, resource, tree_get(call->cloud->present, kind)) {
        call->region = arena_text(call->memory, g_strndup(key, strcspn(key, "/")));
        changing |= step(call, resource);
    }
    return changing;
}

json_t *sim_page(sim_call *call, const json_t *items, const char *name, int most)
{
    bool is_ec2 = g_ascii_islower(*name);
    int size = sim_number(call->params, is_ec2 ? "MaxResults" : "MaxRecords", most);
    if (size < 1 || size > most)
        return sim_reject(call, is_ec2 ? "InvalidParameterValue" : "ValidationError",
                          "A page holds from 1 to %d items.", most);
    if (call->cloud->faults.page_size > 0)
        size = MIN(size, call->cloud->faults.page_size);

    size_t first = (size_t)MAX(sim_number(call->params, "NextToken", 0), 0);
    size_t end = MIN(first + (size_t)size, json_array_size(items));
    json_t *reply = json_pack("{s[]}", name);
    for (size_t i = first; i < end; i++)
        json_array_append(tree_get(reply, name), json_array_get(items, i));
    if (end < json_array_size(items))
        tree_set(reply, is_ec2 ? "nextToken" : "NextToken", json_sprintf("%zu", end));
    return reply;
}

bool sim_add_tags(sim_call *call, json_t *resource, const json_t *list)
{
    json_auto_t *tags = json_copy(tree_ensure_object(resource, "_tags"));
    tree_each(tag, list) {
        const char *value = tree_string(tag, "Value");
        json_object_set_new(tags, tree_string(tag, "Key"), json_string(value ? value : ""));
    }
    if (json_object_size(tags) > MOST_TAGS)
        return sim_reject(call, "TagLimitExceeded", "A resource has at most %d tags.", MOST_TAGS);
    json_object_set(resource, "_tags", tags);
    return true;
}

void sim_remove_tags(json_t *resource, const json_t *list)
{
    tree_each(tag, list)
        json_object_del(tree_get(resource, "_tags"), tree_string(tag, "Key"));
}

json_t *sim_tags_for(const json_t *params, const char *type)
{
    return tree_get(tree_find(tree_get(params, "TagSpecification"), "ResourceType", type), "Tag");
}

json_t *sim_with_tag_set(const json_t *resource)
{
    json_t *copy = json_copy((json_t *)resource);
    json_t *set = tree_ensure_array(copy, "tagSet");
    tree_each_member(key, value, tree_get(resource, "_tags"))
        json_array_append_new(set, json_pack("{sssO}", "key", key, "value", value));
    return copy;
}

static bool passes(const json_t *filter, const json_t *resource, const char *const *fields)
{
    const char *name = tree_string(filter, "Name");
    const json_t *tags = tree_get(resource, "_tags");
    const char *actual = NULL;
    if (name != NULL && g_str_has_prefix(name, "tag:"))
        actual = json_string_value(json_object_get(tags, name + strlen("tag:")));
    for (; *fields != NULL; fields += 2) {
        if (g_strcmp0(name, fields[0]) == 0)
            actual = tree_string(resource, fields[1]);
    }
    tree_each(value, tree_get(filter, "Value")) {
        const char *wanted = json_is_string(value) ? json_string_value(value) : "";
        if (g_strcmp0(name, "tag-key") == 0 && json_object_get(tags, wanted) != NULL)
            return true;
        if (actual != NULL && (strpbrk(wanted, "*?") ? g_pattern_match_simple(wanted, actual)
                                                     : g_str_equal(wanted, actual)))
            return true;
    }
    return false;
}

bool sim_matches(const sim_call *call, const json_t *resource, const char *const *fields)
{
    tree_each(filter, tree_get(call->params, "Filter")) {
        if (!passes(filter, resource, fields))
            return false;
    }
    return true;
}

json_t *sim_filter(const sim_call *call, const char *name)
{
    return tree_get(tree_find(tree_get(call->params, "Filter"), "Name", name), "Value");
}
