/* An instance's settings in the form that RunInstances and launch templates share. */
#pragma once
#include "providers/aws/api/instance.h"

enum {
    LONGEST_USER_DATA = 16384
};

/* What a spec leaves to look-ups and to its cluster. */
typedef struct {
    const char *image_id;
    const char *root_device;
    const char *ssh_key;
    json_t *security_groups; /* An object whose keys are the IDs. */
} launch_facts;

/* New parameters with all but the security groups, the tags and the user data. */
json_t *launch_data_of(const aws_instance_spec *spec, const launch_facts *facts);

/* The same with the security groups, as a launch template has them. */
json_t *launch_data_of_template(const aws_instance_spec *spec, const launch_facts *facts,
                                bool enclave);

/* New parameters that would write a template version's data again, all but the user data. */
json_t *launch_data_of_reply(const json_t *reply);

void launch_data_set_user_data(json_t *data, const char *bytes, size_t length);

/* `resource` is a type such as "volume". Other tags that `data` has stay. */
void launch_data_add_tags(json_t *data, const char *resource, const json_t *tags);

/* A new tree in which equal settings are equal, be they parameters or a reply, and whether a
 * default is spelt out or not. It has no user data, and the instance's tags as a map, "Tags". */
json_t *launch_data_normalized(const json_t *data);
