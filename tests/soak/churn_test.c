/* Each scenario is rolled without a pause, and the heap must not grow with the machines replaced.
 */
#include <malloc.h>

#include "api/kubernetes/kinds.h"
#include "base/log.h"
#include "scenario.h"

enum {
    REPLICAS = 4,
    ROLLS_TO_FILL = 200, /* Over a day, for which the simulated clouds remember things. */
    ROLLS_MEASURED = 100,
    MOST_GROWTH_PER_ROLL = 512, /* Bytes. One Machine is some 20,000. */
};

static gint64 heap_after(const scenario *about, fixture *f, void *setup, int first, int rolls)
{
    for (int revision = first; revision < first + rolls; revision++) {
        /* The simulated AWS keeps an image for each version, and AKS takes none twice. */
        about->revise(f, scenario_has(about, HAS_PACING) ? revision % 8 : revision, false);
        fixture_run(f);
        /* The store keeps its last thousand, which would take long to reach. */
        tree_each(event, fixture_list(f, "events"))
            embedded_forget(fixture_simulation(f)->objects, &event_kind, "default",
                            tree_string(event, "metadata.name"));
        fixture_forget(f);
        if (about->forget != NULL)
            about->forget(setup);
    }
    struct mallinfo2 heap = mallinfo2();
    return (gint64)(heap.uordblks + heap.hblkhd);
}

static void test_churn(const void *data)
{
    const scenario *about = data;
    void *setup = NULL;
    fixture *f = about->create(1, (group_shape){REPLICAS, 1, 0}, &setup);
    simulation_start(fixture_simulation(f));
    gint64 before = heap_after(about, f, setup, 1, ROLLS_TO_FILL);
    instant began = fixture_now(f);
    gint64 after = heap_after(about, f, setup, 1 + ROLLS_TO_FILL, ROLLS_MEASURED);
    g_test_message("%" G_GINT64_FORMAT " KiB, and %" G_GINT64_FORMAT " after %s", before / 1024,
                   after / 1024, duration_format(fixture_now(f) - began).text);
    g_assert_cmpint(before, >, 0); /* The sanitizers have a heap of their own. */
    g_assert_cmpint((after - before) / ROLLS_MEASURED, <=, MOST_GROWTH_PER_ROLL);
    about->free(setup);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    log_configure(LEVEL_OFF, false);
    for (size_t i = 0; i < scenario_count; i++) {
        g_autofree char *name = g_strconcat("/churn/", scenarios[i].name, NULL);
        g_test_add_data_func(name, &scenarios[i], test_churn);
    }
    return g_test_run();
}
