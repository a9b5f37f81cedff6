/* The service that reaches AWS. Reconcilers use it through providers/aws/client/request.h. */
#pragma once
#include "engine/service.h"
#include "io/http.h"
#include "io/loop.h"

typedef struct {
    loop *events;
    http_client *http;

    /* The AWS_* variables and HOME, as from g_get_environ. It is copied, and nothing else of the
     * process's environment is read. */
    char **environment;
} aws_client_options;

service *aws_client_new(const aws_client_options *options);
