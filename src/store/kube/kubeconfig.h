/* The current context of a kubeconfig: where the API server is, and how to sign in. Errors quote
 * no credential. */
#pragma once
#include "base/arena.h"
#include "io/http.h"
#include "store/token_source.h"

typedef struct {
    arena *memory;
    const char *server;    /* With no slash at the end. */
    const char *context;   /* Its name, or "in-cluster". */
    const char *namespace; /* The context's, or NULL. */
    http_transport transport;
    json_t *headers; /* A fixed token or password, and impersonation. */
    const char *token_file;
    struct {
        const char **argv;
        json_t *variables;
    } plugin;
    token_source cloud; /* Never read from a file: see kube_connect. */
} kubeconfig;

/* `path` alone, or with NULL: the files of $KUBECONFIG merged, else ~/.kube/config, else the
 * service account of the Pod that this runs in. */
kubeconfig *kubeconfig_load(const char *path, GError **error);

/* For text that somebody else controls, such as a Secret's: it is refused if it would run a
 * command or read a file. */
kubeconfig *kubeconfig_parse(const char *text, GError **error);

void kubeconfig_free(kubeconfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kubeconfig, kubeconfig_free)
