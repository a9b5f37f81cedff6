/* What the embedded store promises beyond the contract of every store. */
#include <stdio.h>

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "sim/virtual_loop.h"
#include "store/call.h"
#include "store/embedded/embedded.h"

typedef struct {
    char *folder, *path;
    loop *events;
    state_file *file;
    store *objects;
    int confirmed;
} fixture;

static void set_up(fixture *f, G_GNUC_UNUSED const void *unused)
{
    f->folder = g_dir_make_tmp(NULL, NULL);
    f->path = g_build_filename(f->folder, "state.db", NULL);
    f->events = virtual_loop_new(1, SECONDS(1000000000));
    f->file = state_file_open(f->path, STATE_CREATE, NULL);
    f->objects = embedded_store_new(f->file, f->events, SPACE_OBJECTS, NULL, NULL);
}

static void tear_down(fixture *f, G_GNUC_UNUSED const void *unused)
{
    store_free(f->objects);
    state_file_close(f->file);
    loop_free(f->events);
    g_autofree char *lock = g_strconcat(f->path, ".lock", NULL);
    g_assert_true(remove(lock) == 0 && remove(f->path) == 0);
    g_assert_cmpint(remove(f->folder), ==, 0); /* So no write-ahead log was left. */
    g_free(f->folder);
    g_free(f->path);
}

static void create(fixture *f, const api_kind *kind, int number, completion done)
{
    g_autofree char *api_version = kind_api_version(kind, kind->version);
    json_auto_t *body = json_pack("{ss ss s{so}}", "apiVersion", api_version, "kind", kind->name,
                                  "metadata", "name", json_sprintf("n%d", number));
    store_send(f->objects, &(store_request){STORE_CREATE, kind, "default", .body = body}, done);
}

static void count(void *total, G_GNUC_UNUSED json_t *object)
{
    ++*(int *)total;
}

static int count_on_disk(const fixture *f, const api_kind *kind)
{
    int total = 0;
    g_autoptr(state_file) reader = state_file_open(f->path, STATE_READ, NULL);
    g_assert_true(embedded_scan(reader, SPACE_OBJECTS, &(store_request){STORE_LIST, kind}, count,
                                &total, NULL));
    return total;
}

static void confirm_both_are_on_disk(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    fixture *f = data;
    g_assert_no_error(error);
    g_assert_cmpint(count_on_disk(f, &secret_kind), ==, 2);
    f->confirmed++;
}

static void test_commit_comes_first(fixture *f, G_GNUC_UNUSED const void *unused)
{
    create(f, &secret_kind, 1, (completion){confirm_both_are_on_disk, f});
    create(f, &secret_kind, 2, (completion){confirm_both_are_on_disk, f});
    g_assert_cmpint(count_on_disk(f, &secret_kind), ==, 0);
    loop_run(f->events);
    g_assert_cmpint(f->confirmed, ==, 2);
}

static void test_admission(fixture *f, G_GNUC_UNUSED const void *unused)
{
    g_autoptr(GError) error = NULL;
    awaited reply = {.events = f->events};
    create(f, &machine_deployment_kind, 1, awaited_completion(&reply));
    g_assert_null(awaited_result(&reply, &error));
    g_assert_error(error, DROVER_ERROR, ERROR_INVALID);
    g_assert_cmpint(count_on_disk(f, &machine_deployment_kind), ==, 0);
}

static void confirm(G_GNUC_UNUSED void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    g_assert_no_error(error);
}

static void test_old_events_go(fixture *f, G_GNUC_UNUSED const void *unused)
{
    for (int i = 0; i < 1001; i++)
        create(f, &event_kind, i, (completion){confirm});
    loop_run(f->events);
    g_assert_cmpint(count_on_disk(f, &event_kind), ==, 1000);
    g_assert_null(embedded_get(f->objects, &event_kind, "default", "n0"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/embedded/a-turn-is-committed-whole-before-anybody-hears", fixture, NULL, set_up,
               test_commit_comes_first, tear_down);
    g_test_add("/embedded/writes-pass-admission", fixture, NULL, set_up, test_admission, tear_down);
    g_test_add("/embedded/only-the-newest-events-are-kept", fixture, NULL, set_up,
               test_old_events_go, tear_down);
    return g_test_run();
}
