/* A fixture with a Cluster "shop" in eu-west-1, a bootstrap Secret "join", and a record of the
 * calls to the simulated AWS. If DROVER_AWS_REQUESTS names a file, each request of drover's is
 * appended to it. */
#pragma once
#include "providers/aws/sim/sim_aws.h"
#include "web.h"

#define AWS_POOL "awsmp/web"
#define AWS_REGION "eu-west-1"
#define AWS_VERSION "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2"

typedef struct {
    fixture *fixture;
    sim_aws *cloud;
    aws_faults *faults;
    arena *memory;
    json_t *calls; /* drover's: action, params, text (the decoded body) and signer (the key ID). */

    int launched, ended, most_alive;
    int undrained; /* Ended on request with a Node that was not cordoned, or still had Pods. */
    bool is_meddling;
} aws_fixture;

aws_fixture *aws_fixture_new(guint32 seed);
void aws_fixture_free(aws_fixture *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(aws_fixture, aws_fixture_free)

/* A MachinePool and an AWSMachinePool of that name. `spec` is merged into the latter's. */
void aws_add_pool(aws_fixture *self, const char *name, int replicas, const char *spec);

/* A fixture on which the pool "web" has settled. */
aws_fixture *aws_fixture_with_pool(int replicas, const char *spec);

/* An AWSMachineTemplate, and the deployment "web" of it. `spec` is more fields, in flow style. */
void aws_add_template(aws_fixture *self, const char *name, const char *spec);
void aws_add_deployment(aws_fixture *self, int replicas, const char *spec);

void aws_set_bootstrap_data(aws_fixture *self, const char *text);

/* What an instance gets from the last launch or template version, be it plain or protected. */
const char *aws_last_bootstrap_data(aws_fixture *self);

/* Gives the Cluster the control plane "awsmcp/shop", for an EKS cluster of that name. It has the
 * AWSCluster's private subnets, and names no security group. */
void aws_use_eks(aws_fixture *self, const char *name);

/* Gives a group the NodeadmConfig "web", or its template. `spec` is its fields, in flow style. */
void aws_use_nodeadm(fixture *f, const char *group, const char *spec);

/* fixture_settle, once a change has had time to be noticed. */
void aws_settle(aws_fixture *self);
void aws_await_reason(aws_fixture *self, const char *object, const char *reason);
void aws_await_calls(aws_fixture *self, const char *action, size_t count);

/* NULL counts all of them. */
size_t aws_count_calls(aws_fixture *self, const char *action);
json_t *aws_last_call(aws_fixture *self, const char *action);

/* Fails unless each call on record is a read, or a dry run with no user data. */
void aws_assert_only_reads(aws_fixture *self);

/* Whether some call of that action had "Name=value" among its parameters. */
bool aws_was_sent(aws_fixture *self, const char *action, const char *param);

/* A call by somebody else, which must succeed. `form` is a Query body without its Version. */
void aws_meddle(aws_fixture *self, http_request request);
void aws_meddle_ec2(aws_fixture *self, const char *form, ...) G_GNUC_PRINTF(2, 3);
void aws_meddle_scaling(aws_fixture *self, const char *form, ...) G_GNUC_PRINTF(2, 3);

/* Restarts drover with keys of another account, or with the fleet's own. */
void aws_swap_account(aws_fixture *self, bool is_swapped);

/* Removes the fleet's account from the Cluster and from each object of `kind`, as release 0.1.0
 * recorded none. Leaves drover stopped. */
void aws_forget_account(aws_fixture *self, const char *kind);

/* "additionalTags: {...}" with that many tags, whose keys start with `prefix`. */
const char *aws_many_tags(aws_fixture *self, const char *prefix, int count);

/* From the AWSCluster. */
void aws_remove_security_groups(aws_fixture *self);

/* Takes a spot instance back. */
void aws_reclaim(aws_fixture *self, const char *instance_id);

/* As sim_aws_resources has it, or NULL. */
json_t *aws_resource(aws_fixture *self, const char *kind, const char *name);
size_t aws_count_resources(aws_fixture *self, const char *kind);

/* Instances that have not ended, and of those, the ones with `text` at `path`. */
json_t *aws_alive(aws_fixture *self);
int aws_count_alive(aws_fixture *self, const char *path, const char *text);
