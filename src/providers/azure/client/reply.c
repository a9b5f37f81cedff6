#include "providers/azure/client/reply.h"

#include <string.h>

#include "base/message.h"
#include "base/nonempty.h"
#include "providers/azure/client/call.h"
#include "schema/format.h"

enum {
    LONGEST_PROBLEM = 1000
};

static const record_field progress_fields[] = {
    FIELD(azure_progress, state, "state"),
    FIELD(azure_progress, problem, "problem"),
    FIELD(azure_progress, lasting, "lasting"),
};
const record_type azure_progress_record = RECORD_TYPE(azure_progress, progress_fields);

static const record_field instance_fields[] = {
    FIELD(azure_instance, id, "id"),           FIELD(azure_instance, name, "name"),
    FIELD(azure_instance, state, "state"),     FIELD(azure_instance, power, "power"),
    FIELD(azure_instance, size, "size"),       FIELD(azure_instance, zone, "zone"),
    FIELD(azure_instance, image, "image"),     FIELD(azure_instance, bootstrap, "bootstrap"),
    FIELD(azure_instance, created, "created"), FIELD(azure_instance, vm_id, "vmID"),
    FIELD(azure_instance, problem, "problem"),
};
const record_type azure_instance_record = RECORD_TYPE(azure_instance, instance_fields);

/* Compute wraps its errors, AKS does not, and Entra ID uses OAuth's form. */
static const json_t *error_in(const json_t *body)
{
    const json_t *wrapped = tree_get(body, "error");
    return json_is_object(wrapped) ? wrapped : body;
}

static const char *code_in(const json_t *body)
{
    return nonempty_or(tree_string(error_in(body), "code"), tree_string(body, "error"));
}

/* "Code: words", or NULL. */
static char *problem_in(const json_t *body)
{
    const char *code = code_in(body);
    if (code == NULL)
        return NULL;
    const char *words =
        nonempty_or(tree_string(error_in(body), "message"), tree_string(body, "error_description"));
    const char *detail =
        tree_string(json_array_get(tree_get(error_in(body), "details"), 0), "message");
    g_autofree char *text = g_strjoin(" ", nonempty_or(words, "no reason given"), detail, NULL);

    /* The trace ID differs each time, and would rewrite a condition with every attempt. */
    char *trace = strstr(text, "Trace ID:");
    if (trace != NULL)
        *trace = '\0';
    g_autofree char *whole =
        g_strconcat(code, ": ", g_strchomp(g_strdelimit(text, "\r\n", ' ')), NULL);
    return g_utf8_make_valid(whole, (gssize)strnlen(whole, LONGEST_PROBLEM));
}

/* Refusals that no retry resolves. Compute reports them as a failed operation, or with the same 409
 * as a busy resource. */
static bool is_lasting(const char *problem)
{
    return problem != NULL &&
           pattern_matches(
               "^(\\w*Quota\\w*|OperationNotAllowed: .*[Qq]uota.*|PropertyChangeNotAllowed|"
               "SkuNotAvailable|MissingSubscriptionRegistration|ScopeLocked|"
               "ReadOnlyDisabledSubscription|\\w*ImageNotFound)(:.*)?$",
               problem);
}

/* Refusals that time resolves, though they may come as 400. */
static bool is_passing(const char *problem)
{
    return problem != NULL &&
           pattern_matches("^(PrincipalNotFound:|OperationNotAllowed: .*in.progress).*$", problem);
}

static error_code class_of(int status, const char *code, const char *problem)
{
    switch (status) {
    case 401:
        return ERROR_UNAUTHORIZED;
    case 403:
        return ERROR_FORBIDDEN;
    case 404:
        /* Neither a proxy's page nor a mistyped subscription says that a resource is gone. */
        if (code == NULL || g_str_equal(code, "SubscriptionNotFound"))
            return ERROR_INVALID;
        return ERROR_NOT_FOUND;
    case 408:
        return ERROR_UNCERTAIN;
    case 409:
    case 412:
        if (g_strcmp0(code, "RoleAssignmentExists") == 0)
            return ERROR_EXISTS;
        return is_lasting(problem) ? ERROR_INVALID : ERROR_CONFLICT;
    case 429:
        return ERROR_THROTTLED;
    default:
        if (status >= 500)
            return ERROR_UNCERTAIN;
        return is_passing(problem) ? ERROR_CONFLICT : ERROR_INVALID;
    }
}

static json_t *body_of(const http_response *response)
{
    return message_parse(response->body->str, response->body->len, NULL);
}

bool azure_accept(const http_response *response, GError **error)
{
    if (response->status / 100 == 2)
        return true;
    json_auto_t *body = body_of(response);
    g_autofree char *problem = problem_in(body);
    return fail(error, class_of(response->status, code_in(body), problem), "%s (HTTP %d)",
                nonempty_or(problem, "an answer that is not Azure's"), response->status);
}

json_t *azure_read_tenant(const http_response *response)
{
    json_auto_t *body = body_of(response);
    const char *challenge = nonempty_or(tree_string(response->headers, "www-authenticate"), "");
    g_auto(GStrv) parts = g_regex_split_simple(
        "authorization_uri=\"https?://[^/\"]+/([0-9a-f-]{36})", challenge, G_REGEX_CASELESS, 0);
    const char *tenant = g_strv_length(parts) > 1 ? parts[1] : tree_string(body, "tenantId");
    g_autofree char *lower = is_nonempty(tenant) ? g_ascii_strdown(tenant, -1) : NULL;
    return json_string(lower);
}

json_t *azure_read_started(const char *method, const char *url, const http_response *response)
{
    return json_pack("{ss ss ss* ss*}", "method", method, "origURL", url, "asyncURL",
                     tree_string(response->headers, "azure-asyncoperation"), "locURL",
                     tree_string(response->headers, "location"));
}

const char *azure_poll_url(const json_t *token)
{
    return nonempty_or(tree_string(token, "asyncURL"),
                       nonempty_or(tree_string(token, "locURL"), NULL));
}

json_t *azure_read_progress(const http_response *response, bool of_location)
{
    json_auto_t *body = body_of(response);
    g_autofree char *problem = problem_in(body);
    const char *status = tree_string(body, "status");
    int code = response->status;
    azure_progress found = {OPERATION_RUNNING};
    if (code == 401 || code == 408 || code == 429 || code >= 500)
        return NULL;
    if (of_location && code / 100 == 2)
        found.state = code == 202 ? OPERATION_RUNNING : OPERATION_SUCCEEDED;
    else if (of_location && code != 403 && code != 404)
        found = (azure_progress){OPERATION_FAILED, nonempty_or(problem, "no reason given")};
    else if (code / 100 != 2 || status == NULL)
        found.state = OPERATION_LOST;
    else if (azure_is_same_name(status, "Succeeded"))
        found.state = OPERATION_SUCCEEDED;
    else if (azure_is_same_name(status, "Failed") || azure_is_same_name(status, "Canceled"))
        found = (azure_progress){OPERATION_FAILED, nonempty_or(problem, status)};
    found.lasting = is_lasting(found.problem);
    return record_to_tree(&azure_progress_record, &found);
}

instance_facts azure_instance_facts(const azure_instance *instance, const char *priority)
{
    return (instance_facts){.zone = instance->zone,
                            .type = instance->size,
                            .image = instance->image,
                            .is_spot = g_strcmp0(priority, "Spot") == 0};
}

char *azure_image_key(const json_t *reference)
{
    static const char *const parts[] = {
        "id",     "communityGalleryImageId", "sharedGalleryImageId", "publisher", "offer", "sku",
        "version"};
    GString *key = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *part = tree_string(reference, parts[i]);
        if (part != NULL)
            g_string_append_printf(key, "%s%s", key->len > 0 ? ":" : "", part);
    }
    return g_string_free(g_string_ascii_down(key), false);
}

/* What follows `prefix` in the code of one of a view's statuses. */
static const char *status_in(const json_t *view, const char *prefix)
{
    tree_each(status, tree_get(view, "statuses")) {
        const char *code = tree_string(status, "code");
        if (code != NULL && g_str_has_prefix(code, prefix))
            return code + strlen(prefix);
    }
    return NULL;
}

static const char *bootstrap_state(const json_t *view)
{
    tree_each(extension, tree_get(view, "extensions")) {
        if (g_str_has_suffix(nonempty_or(tree_string(extension, "name"), ""), ".Bootstrapping"))
            return nonempty_or(status_in(extension, "ProvisioningState/"), "creating");
    }
    return NULL;
}

/* A list may give the state only in the instance view, as in "failed/AllocationFailed". */
static char *provisioning_state(const json_t *properties, const json_t *view)
{
    const char *text = nonempty_or(tree_string(properties, "provisioningState"),
                                   nonempty_or(status_in(view, "ProvisioningState/"), "Creating"));
    char *state = g_strndup(text, strcspn(text, "/"));
    *state = g_ascii_toupper(*state);
    return state;
}

/* The first error of the instance, or else of one of its extensions. */
static char *problem_of_instance(const json_t *view)
{
    const json_t *status = tree_find(tree_get(view, "statuses"), "level", "Error");
    tree_each(extension, tree_get(view, "extensions")) {
        if (status == NULL)
            status = tree_find(tree_get(extension, "statuses"), "level", "Error");
    }
    return problem_in(status);
}

json_t *azure_read_instance(const json_t *item)
{
    const json_t *properties = tree_get(item, "properties");
    const json_t *view = tree_get(properties, "instanceView");
    g_autofree char *image = azure_image_key(tree_get(properties, "storageProfile.imageReference"));
    g_autofree char *state = provisioning_state(properties, view);
    g_autofree char *problem = problem_of_instance(view);
    azure_instance instance = {
        .vm_id = tree_string(properties, "vmId"),
        .id = nonempty_or(tree_string(item, "instanceId"), tree_string(item, "name")),
        .name = nonempty_or(tree_string(properties, "osProfile.computerName"),
                            tree_string(view, "computerName")),
        .state = state,
        .problem = problem,
        .power = status_in(view, "PowerState/"),
        .size = nonempty_or(tree_string(properties, "hardwareProfile.vmSize"),
                            tree_string(item, "sku.name")),
        .zone = json_string_value(json_array_get(tree_get(item, "zones"), 0)),
        .image = nonempty_or(image, NULL),
        .bootstrap = bootstrap_state(view),
        .created = instant_parse(tree_string(properties, "timeCreated")),
    };
    return record_to_tree(&azure_instance_record, &instance);
}

static bool add_by_id(json_t *all, json_t *instance)
{
    const char *id = tree_string(instance, "id");
    return is_nonempty(id) && json_object_set(all, id, instance) == 0;
}

bool azure_add_instance(json_t *all, const json_t *item)
{
    json_auto_t *instance = azure_read_instance(item);
    return add_by_id(all, instance);
}

bool azure_add_machine(json_t *all, const json_t *item)
{
    json_auto_t *instance = azure_read_instance(item);
    tree_set(instance, "tags", json_incref(tree_get(item, "tags")));
    return add_by_id(all, instance);
}

bool azure_instance_is_halted(const azure_instance *instance)
{
    static const char *const halted[] = {"stopping", "stopped", "deallocating", "deallocated",
                                         NULL};
    return instance->power != NULL && g_strv_contains(halted, instance->power);
}

bool azure_instance_is_steady(const azure_instance *instance)
{
    return g_str_equal(instance->state, "Succeeded") && !azure_instance_is_halted(instance) &&
           (instance->bootstrap == NULL || g_str_equal(instance->bootstrap, "succeeded"));
}

bool azure_add_aks_node(json_t *all, const json_t *item)
{
    /* A machine that is being made has no resource yet. */
    const char *id = tree_string(item, "properties.resourceId");
    if (id != NULL)
        json_object_set_new(all, id, json_true());
    return json_is_object(item);
}
