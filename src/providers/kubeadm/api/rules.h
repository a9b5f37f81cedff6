/* The rules that KubeadmConfig and its template share. */
#pragma once
#include "api/rules.h"

void kubeadm_check(const review *r);
void kubeadm_check_served(const review *r);

/* A field that asks for what drover does not make. `path` is below the spec, and NULL if there is
 * no such field. */
typedef struct {
    const char *path, *why;
} unsupported_field;

unsupported_field kubeadm_find_unsupported(const json_t *spec);
