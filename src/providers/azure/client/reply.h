/* Parses Azure's replies. Lists are cut down to what reconcilers read, so that they are small to
 * keep and stay equal until something that matters has changed. */
#pragma once
#include "api/instance_facts.h"
#include "api/record.h"
#include "base/error.h"
#include "io/http.h"

/* Whether the status is a success. If not, the error has its class, Azure's code and its words. */
bool azure_accept(const http_response *response, GError **error);

/* A subscription's tenant in lower case, from its description or from the challenge that answers a
 * request with no token. A new string, or NULL if the reply names none. */
json_t *azure_read_tenant(const http_response *response);

/* A write's reply as a new token, in the form that an azure_future stores. */
json_t *azure_read_started(const char *method, const char *url, const http_response *response);

/* NULL if the write was done at once. */
const char *azure_poll_url(const json_t *token);

typedef enum {
    OPERATION_RUNNING,
    OPERATION_SUCCEEDED,
    OPERATION_FAILED,
    OPERATION_LOST, /* Expired or forbidden: only the resource's own state can tell the outcome. */
} azure_progress_state;

typedef struct {
    int state;           /* An azure_progress_state. */
    const char *problem; /* Why it failed. */
    bool lasting;        /* Trying again will not help. */
} azure_progress;

extern const record_type azure_progress_record;

/* The azure_progress in a poll's reply, or NULL if the reply says nothing of the operation. */
json_t *azure_read_progress(const http_response *response, bool of_location);

typedef struct {
    const char *id;    /* Its number in a Uniform set, its name in a Flexible one. */
    const char *name;  /* Its host name. */
    const char *state; /* Its provisioning state. */
    const char *power; /* "running", "stopped", "deallocated"...; NULL when not known. */
    const char *size, *zone;
    const char *image;     /* From azure_image_key. */
    const char *bootstrap; /* The state of the bootstrap extension, if it has one. */
    const char *vm_id;     /* Unique, whereas a Uniform set may use an `id` again. */
    const char *problem;   /* Azure's message, if it reports an error. */
    instant created;
} azure_instance;

extern const record_type azure_instance_record;

/* `priority` is that of the virtual machine or its scale set, and may be NULL. */
instance_facts azure_instance_facts(const azure_instance *instance, const char *priority);

/* A virtual machine as a new tree of that record. */
json_t *azure_read_instance(const json_t *item);

/* Whether this is a later instance that has been given the ID of the one with `vm_id`, which may be
 * NULL. */
static inline bool azure_instance_is_successor(const azure_instance *instance, const char *vm_id)
{
    return vm_id != NULL && instance->vm_id != NULL && !g_str_equal(vm_id, instance->vm_id);
}

bool azure_instance_is_halted(const azure_instance *instance);

/* Whether the instance is provisioned, bootstrapped and not halted. */
bool azure_instance_is_steady(const azure_instance *instance);

/* Each adds one item of a list to `all`, and fails if the item cannot be identified. */
bool azure_add_instance(json_t *all, const json_t *item);
bool azure_add_machine(json_t *all, const json_t *item);
bool azure_add_aks_node(json_t *all, const json_t *item);

/* Text that is equal for two imageReferences if they name the same image. For g_free. */
char *azure_image_key(const json_t *reference);
