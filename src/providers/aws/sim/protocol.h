/* The server's side of AWS's Query, JSON and REST protocols. */
#pragma once
#include "base/error.h"

typedef enum {
    PROTOCOL_EC2,
    PROTOCOL_QUERY,
    PROTOCOL_JSON,
    PROTOCOL_REST, /* JSON, with a refusal's code in a header. */
} aws_protocol;

const char *protocol_content_type(aws_protocol protocol);

/* A new tree of strings from a form, nested by the dots in its names. Numbers index arrays. NULL if
 * it is malformed. */
json_t *protocol_read_form(const char *body, size_t length);

/* Members that start with "_" are left out of XML. */
void protocol_write_reply(GString *body, aws_protocol protocol, const char *action,
                          const json_t *reply);
void protocol_write_refusal(GString *body, aws_protocol protocol, const char *code,
                            const char *message);
