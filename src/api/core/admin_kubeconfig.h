/* An administrator's kubeconfig, whose client certificate a cluster's CA signs for a year. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

/* PEM. */
typedef struct {
    const char *certificate, *key;
} cluster_ca;

/* Both return YAML for g_free, or NULL with an error that says what is wrong with the CA. */
char *admin_kubeconfig_new(const char *cluster_name, const char *server, cluster_ca ca, instant now,
                           GError **error);

/* Changes only the client's certificate and key. `kubeconfig` must have a renewal time. */
char *admin_kubeconfig_renew(const char *kubeconfig, cluster_ca ca, instant now, GError **error);

/* Half a year before the certificate ends; 0 for any other kind of kubeconfig. */
instant admin_kubeconfig_renewal_time(const char *kubeconfig);
