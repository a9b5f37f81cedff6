/* `drover import`, and the first apply of its manifests, on a fixture. */
#pragma once
#include "app/import.h"
#include "planning.h"

/* From the provider of that name. Azure's subscription is "sub". Lasts as long as the test. */
const import_result *fixture_import(fixture *self, const char *provider, import_request request);

/* Applies the manifests, and the Secrets if `with_secrets`. It fails unless their plan adopts
 * `machines` machines and shows nothing else. drover is running afterwards. */
void fixture_adopt(fixture *self, const import_result *imported, bool with_secrets, int machines);

/* For one group. It fails unless another cluster gets it neither adopted nor deleted, and the right
 * one then gets it adopted. */
void fixture_adopt_through_wrong_cluster(fixture *self, const import_result *imported,
                                         int machines);

/* The first warning that has these words, or NULL. */
const char *import_warning(const import_result *imported, const char *words);

/* Random choices */
bool dice_chance(GRand *dice, int percent);
#define dice_pick(dice, ...)                               \
    ((const char *const[]){__VA_ARGS__})[g_rand_int_range( \
        dice, 0, sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))]

/* Adds `test` under "/NAME/SEED" for each of DROVER_SEEDS=FIRST:COUNT, or else `usual` seeds. */
void add_seeded_tests(const char *name, guint usual, GTestDataFunc test);

/* Fails, and shows the difference, unless the trees are equal. */
void assert_unchanged(const json_t *before, const json_t *after);
