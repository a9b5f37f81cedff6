/* Launch template data that somebody else wrote: what a spec can say of it, and how to edit it
 * without losing the rest. All data here is in the form of a request's parameters. */
#pragma once
#include "providers/aws/client/launch_data.h"

/* A new tree for spec.awsLaunchTemplate. It has only what it can say exactly. `root_device` may be
 * NULL. */
json_t *launch_spec_of(const json_t *data, const char *root_device);

/* A new array: the names of the parameters in `data` of which that spec does not say everything. */
json_t *launch_data_beyond_spec(const json_t *data);

/* New data: `base`, with the differences between its own spec and `wanted`. That comes from
 * launch_data_of_template. */
json_t *launch_data_rebase(const json_t *base, const json_t *wanted, const char *root_device);
