/* Which image an instance gets, and whether there is a newer one. */
#pragma once
#include "providers/aws/api/eks_image.h"
#include "providers/aws/controllers/scope.h"

/* Whether a Machine, or a group's template, names neither a config nor a Secret. */
bool has_no_bootstrap_source(const machine_spec *spec);

/* Whether drover itself has the machine join an EKS cluster. */
bool joins_eks_natively(const aws_scope *scope, const aws_instance_spec *instance,
                        const machine_spec *spec);

/* The kind of EKS image that the instance is taken to have, even if its spec names an image of the
 * user's own. EKS_OS_NONE for any other. */
eks_image eks_image_of(const aws_scope *scope, const aws_instance_spec *instance,
                       const machine_spec *spec);

typedef struct {
    const aws_instance_spec *instance;
    const char *sized_like; /* The instance type whose processor the image must suit. */
    const machine_spec *machine;
} image_request;

/* Settled once `id` is set. */
reconcile_result resolve_image(const aws_scope *scope, image_request wanted, const char **id);

/* Sets what `status` says of the object's image. `in_use` has the IDs of its instances' images as
 * keys. `is_moving`: its group replaces the instances that have another image, whatever the cause.
 * `note` is anything else that `status` should say, or NULL. */
void report_image(const aws_scope *scope, image_request wanted, const json_t *in_use,
                  bool is_moving, const char *note);
