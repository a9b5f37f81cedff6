/* AWS's protocols: where a call goes, how it is spelt, and what its reply means. */
#pragma once
#include "base/arena.h"
#include "io/http.h"

typedef enum {
    AWS_EC2,
    AWS_AUTOSCALING,
    AWS_STS,
    AWS_SSM,
    AWS_SECRETS_MANAGER,
    AWS_IAM,
    AWS_SERVICE_QUOTAS,
    AWS_EKS,
    AWS_SSO,
} aws_api;

typedef struct {
    aws_api api;
    const char *region;
    const char *action;
    const json_t *params;  /* Nested as the API's parameter names are. May be NULL. */
    const json_t *headers; /* Further ones, for a REST API. May be NULL. */
} aws_call;

/* Whether `region` has the form of one, and so is safe in a host name. */
bool aws_region_is_valid(const char *region);

/* The public URL of a service in a valid region. */
const char *aws_endpoint(arena *memory, aws_api api, const char *region);

/* Whether the API names its actions by method and path, and has its results unwrapped. */
bool aws_api_is_rest(aws_api api);

/* A request that lacks only its keys. `environment` may override the endpoint. */
http_request aws_request_of(arena *memory, const aws_call *call, char **environment);

/* Sorts a refusal into its class. The message is "Code: what AWS said". */
bool aws_accept(const http_response *response, GError **error);

/* A new tree of an accepted reply, without its wrappers. In XML every value is a string. */
json_t *aws_result_of(aws_api api, const char *action, const GString *body, GError **error);

/* A value of an XML reply, or "". */
const char *aws_text(const json_t *reply, const char *path);

/* A decimal value of an XML reply, or 0. */
int aws_number(const json_t *reply, const char *path);

/* An array of the value that each row of a reply has at `field`. */
json_t *aws_column(arena *memory, const json_t *rows, const char *field);

/* Each of these sets a parameter, unless the value is empty, 0 or false. */
void aws_put_text(json_t *params, const char *path, const char *text);
void aws_put_number(json_t *params, const char *path, int number);
void aws_put_flag(json_t *params, const char *path, bool flag);

/* A new list of Key and Value, in key order, from a map of tags. */
json_t *aws_tag_list(const json_t *tags);
