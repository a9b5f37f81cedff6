/* An importer reads as a reconciler does, so it runs in an engine whose store holds one object. */
#include "app/import.h"

#include "api/core/kinds.h"
#include "app/session.h"
#include "base/log.h"
#include "engine/rehearsal.h"

typedef struct {
    const importer *from;
    const import_request *request;
    const char *secrets_path;
    import_result *result;
    const char *failure;
} reading;

static const char *missing_group(const import_request *request, const imported_fleet *fleet)
{
    for (char *const *name = request->groups; name != NULL && *name != NULL; name++) {
        bool is_found = false;
        array_each(const imported_group, group, fleet->groups)
            is_found |= g_str_equal(group->name, *name);
        if (!is_found)
            return *name;
    }
    return NULL;
}

static reconcile_result read_fleet(void *data, reconcile_context *ctx,
                                   G_GNUC_UNUSED const controller *by, G_GNUC_UNUSED void *record)
{
    reading *self = data;
    ctx_discard_effects(ctx);
    if (self->result->groups != NULL || self->failure != NULL)
        return result_settled();
    imported_fleet fleet = {.groups = arena_list(ctx_arena(ctx))};
    reconcile_result state = ctx_conclude(ctx, self->from->read(ctx, self->request, &fleet));
    if (is_settled(state) && missing_group(self->request, &fleet) != NULL)
        state = result_failed(ctx, "GroupNotFound", "%s has no group %s", self->request->place,
                              missing_group(self->request, &fleet));
    if (is_settled(state))
        import_write(self->result, self->request, &fleet, self->secrets_path);
    else if (state.state != RESULT_PENDING)
        self->failure = arena_copy(self->result->memory, state.message);
    return state;
}

static bool run(reading *self, loop *events, service *const *services, GError **error)
{
    static const controller reader = {.name = "import", .kind = &cluster_kind};
    g_autoptr(state_file) file = state_file_new();
    g_autoptr(store) objects = embedded_store_new(file, events, SPACE_OBJECTS, NULL, error);
    if (objects == NULL)
        return false;
    json_auto_t *subject = json_pack("{ss ss s{ss ss ss}}", "apiVersion", CLUSTER_GROUP "/v1beta2",
                                     "kind", cluster_kind.name, "metadata", "namespace", "default",
                                     "name", "import", "uid", "import");
    embedded_import(objects, subject);
    g_autoptr(engine) running =
        engine_new(&(engine_options){.events = events,
                                     .objects = objects,
                                     .standalone = true,
                                     .controllers = (const controller *const[]){&reader, NULL},
                                     .services = services,
                                     .observer.data = self,
                                     .rehearse = read_fleet});
    return await_quiet(running, events, error) &&
           (self->result->groups != NULL ||
            fail(error, ERROR_FAILED, "%s", self->failure ? self->failure : "nothing was read"));
}

import_result *import_fleet(const importer *from, const import_request *request,
                            const char *secrets_path, loop *events, service *const *services,
                            GError **error)
{
    arena *memory = arena_new();
    g_autoptr(import_result) result = arena_array(memory, import_result, 1);
    result->memory = memory;
    reading self = {
        .from = from, .request = request, .secrets_path = secrets_path, .result = result};

    /* The error says what went wrong, and the log would name an object that is not the user's. */
    log_level level = log_set_level(log_wants(LEVEL_DEBUG) ? LEVEL_DEBUG : LEVEL_OFF);
    bool is_read = run(&self, events, services, error);
    log_set_level(level);
    return is_read ? g_steal_pointer(&result) : NULL;
}

void import_result_free(import_result *self)
{
    if (self != NULL)
        arena_free(self->memory);
}

char *import_result_text(const import_result *self)
{
    GString *text = g_string_new(self->cluster.text);
    array_each(const imported_text, group, self->groups)
        g_string_append_printf(text, "---\n%s", group->text);
    return g_string_free(text, false);
}
