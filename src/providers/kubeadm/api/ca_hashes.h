/* The hashes by which kubeadm pins a cluster's CA. */
#pragma once
#include "base/tree.h"

/* A new array with "sha256:HEX" for the public key of each certificate in the PEM text. */
json_t *ca_hashes_of(const char *bundle);
