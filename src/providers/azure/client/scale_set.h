/* Reads and writes of a virtual machine scale set. */
#pragma once
#include "providers/azure/client/reply.h"
#include "providers/azure/client/work.h"

typedef struct {
    json_t *resource; /* NULL if there is no such set. */
    const char *state, *etag, *size, *orchestration, *principal;
    int capacity;
    json_t *tags, *zones, *image;
    json_t *instances; /* azure_instance records, by ID. */
} scale_set;

/* Reads the scale set and its instances; equal queries are shared. False if the reconcile's
 * reads are incomplete. `closely` shortens the refresh period. */
bool scale_set_read(reconcile_context *ctx, const azure_target *target, bool closely,
                    scale_set *set);

/* How many of its instances have another image than its model. */
size_t scale_set_count_other_images(const scale_set *set);

/* Reads that instance directly, as a list can lag. */
bool scale_set_lacks_instance(reconcile_context *ctx, const azure_target *target, const char *id);

const char *scale_set_provider_id(arena *memory, const azure_target *target,
                                  const char *instance_id);

/* An array, of all its instances. */
json_t *scale_set_provider_ids(arena *memory, const azure_target *target, const scale_set *set);

/* What a write changes. All else stays as it is. */
typedef struct {
    json_t *model; /* From scale_set_model. */
    optional_int capacity;
    json_t *tags;            /* The complete set. */
    const char *custom_data; /* In base64. */
} scale_set_change;

/* Each of these requires the permit of every instance that the write could end. */

/* Creates the scale set if it does not exist. The write fails if it has changed since it was
 * read. */
azure_write scale_set_write(reconcile_context *ctx, const azure_target *target,
                            const scale_set *set, scale_set_change change);
azure_write scale_set_delete(reconcile_context *ctx, const azure_target *target,
                             const scale_set *set);
azure_write scale_set_delete_instance(reconcile_context *ctx, const azure_target *target,
                                      const char *id);
