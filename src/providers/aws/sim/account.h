/* What the parts of the simulated AWS share: its resources, and one call being served. */
#pragma once
#include "base/arena.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "base/tree.h"
#include "providers/aws/sim/sim_aws.h"

struct sim_aws {
    world *shared;
    char id[13];       /* The account's twelve digits. */
    sim_aws *stranger; /* A second account behind the same endpoints, made when first reached. */
    aws_faults faults;
    const char *denied_over_http[2];
    json_t *present;   /* By kind, then by "region/name". */
    json_t *visible;   /* The same, as lagging reads see it. */
    json_t *user_data; /* Of launch templates, by its digest. The world keeps none of it. */
    json_t *unsaved;   /* Values of secrets and user data of instances, by "region/name". */
    GQueue unseen;     /* Changes on their way to `visible`: {when, kind, key, resource}. */
    timer *tick;
    aws_call_observer observe;
    void *observer_data;
};

typedef struct {
    sim_aws *cloud;
    arena *memory;
    const char *region;
    const char *action; /* "" if the request names none. */
    const char *key_id; /* Of the keys that signed it, if it asks whose they are. */
    json_t *params;
    instant now;
    const char *code, *message; /* Of a refusal. */
} sim_call;

/* Returns a new reply, or NULL after sim_reject. */
typedef struct {
    const char *name;
    json_t *(*serve)(sim_call *call);
} sim_action;

/* Each ends in an empty entry. */
extern const sim_action sim_catalogue_actions[], sim_instance_actions[], sim_template_actions[],
    sim_group_actions[], sim_member_actions[], sim_refresh_actions[], sim_sts_actions[],
    sim_ssm_actions[], sim_secret_actions[], sim_iam_actions[], sim_quota_actions[],
    sim_eks_actions[];

/* Fills the call's action and parameters from a request to EKS. */
void sim_eks_read_request(sim_call *call, const http_request *request);

/* Whether a token has the form and the age that EKS accepts. Keys with "STRANGER" in their ID have
 * no access entry. */
bool sim_eks_authenticates(void *cloud, const char *token);

/* Gives a cluster the minor release of `version`, which may be NULL. */
void sim_eks_set_version(sim_call *call, const char *name, const char *version);

/* As DescribeCluster shows it, borrowed; or NULL after a refusal. */
json_t *sim_eks_cluster(sim_call *call, const char *name);

/* Always NULL. */
json_t *sim_reject(sim_call *call, const char *code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* For a call that has passed its checks: whether it is a dry run, which is then refused as one. */
bool sim_ends_as_dry_run(sim_call *call);

const char *sim_text(const sim_call *call, const char *param);
int sim_number(const json_t *tree, const char *path, int absent);

/* Whether `name` is one that the simulator pretends not to have. */
bool sim_is_missing(const char *name);

/* `prefix` and 17 hex digits, which are random or follow from `seed`. */
const char *sim_new_id(sim_call *call, const char *prefix);
const char *sim_id_for(sim_call *call, const char *prefix, const char *seed);

void account_load(sim_aws *self);
void account_clear(sim_aws *self);

/* Resources of the call's region. They are borrowed; after editing one, put it again. */
json_t *account_get(sim_call *call, const char *kind, const char *name);
json_t *account_get_all(sim_call *call, const char *kind);
void account_put(sim_call *call, const char *kind, const char *name, json_t *resource);
void account_remove(sim_call *call, const char *kind, const char *name);

/* For a value that must not reach a state file, and so lasts only as long as the process. Putting
 * NULL removes it. */
json_t *account_get_unsaved(sim_call *call, const char *name);
void account_put_unsaved(sim_call *call, const char *name, const json_t *value);

/* For reads, which may lag. Never edit what these return. */
json_t *account_view(sim_call *call, const char *kind, const char *name);
json_t *account_view_all(sim_call *call, const char *kind);

/* Calls `step` for each resource of a kind, with the call's region set to its own. Returns whether
 * any step did, which means that the resource is still changing. */
bool account_step(sim_call *call, const char *kind, bool (*step)(sim_call *call, json_t *resource));

/* A new reply with one page of `items` under `name`, in EC2's spelling or Auto Scaling's. */
json_t *sim_page(sim_call *call, const json_t *items, const char *name, int most);

/* Tags are kept as a map under "_tags". `list` has Key and Value. False after a refusal. */
bool sim_add_tags(sim_call *call, json_t *resource, const json_t *list);
void sim_remove_tags(json_t *resource, const json_t *list);

/* The list of tags that EC2 parameters give for one type of resource. */
json_t *sim_tags_for(const json_t *params, const char *type);

/* A new copy of an EC2 resource with its tagSet. */
json_t *sim_with_tag_set(const json_t *resource);

/* Whether a resource passes the call's EC2 filters. `fields` maps filter names to paths, in pairs
 * that end in NULL. */
bool sim_matches(const sim_call *call, const json_t *resource, const char *const *fields);

/* The values of one of the call's EC2 filters, or NULL. */
json_t *sim_filter(const sim_call *call, const char *name);
