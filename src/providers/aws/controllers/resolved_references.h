/* The security groups, image, root volume and SSH key that a spec leaves to look-ups and to its
 * cluster. Each function is settled once its result is set. */
#pragma once
#include "providers/aws/api/machine.h"
#include "providers/aws/client/launch_data.h"
#include "providers/aws/controllers/scope.h"

/* `overrides` replaces the cluster's groups by role, and may be NULL. The result is an object whose
 * keys are the IDs. */
reconcile_result resolve_security_groups(const aws_scope *scope, const aws_instance_spec *spec,
                                         const json_t *overrides, json_t **groups);

/* For a new instance or a new template on EKS, where the cluster names no group for its nodes: adds
 * the EKS cluster's own to `groups`. A machine with bootstrap data of the user's gets it only if it
 * has no `named` groups. */
reconcile_result add_eks_security_group(const aws_scope *scope, const aws_instance_spec *spec,
                                        const machine_spec *its_machine, const json_t *named,
                                        json_t *groups);

/* The refusal to launch with no security group, as EC2 would use the VPC's default one. */
reconcile_result refuse_without_groups(const aws_scope *scope);

/* Failed if two of an array of instance types cannot run the same image. */
reconcile_result check_architectures(const aws_scope *scope, const json_t *types);

/* All but the security groups. `sized_like` is the type whose processor the image must suit. */
reconcile_result resolve_launch(const aws_scope *scope, const aws_instance_spec *spec,
                                const char *sized_like, const machine_spec *its_machine,
                                launch_facts *facts);

/* The same for a single machine, with its security groups. */
reconcile_result resolve_machine_launch(const aws_scope *scope, const aws_machine *obj,
                                        const machine_spec *its_machine, launch_facts *facts);
