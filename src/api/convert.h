/* Moving objects between the versions of their kind; api_convert is the way in from outside.
 *
 * The stored version is the hub. What a step cannot express goes into one annotation, as
 * {"drover": {PATH: [value as converted, value as it was]}}. On the way back a value is restored
 * only if it is still as converted, so an edit made in between wins. */
#pragma once
#include "api/meta.h"
#include "api/rules.h"

struct conversion {
    const char *version;   /* The older one. */
    const char *namespace; /* The object's; may be NULL. */
    const admission_context *context;
};

/* "1m30s" in the older version, 90 in the stored one. */
extern const field_codec duration_as_seconds;

/* The rules of the object's kind, also under a former group; NULL if there are none. */
const kind_rules *rules_of_object(const json_t *object);

/* The part of its apiVersion after the group; "" if it has none. */
const char *version_of_object(const json_t *object);

/* Takes `object` from `from` to the stored version, in place. */
void convert_up(json_t *object, const kind_rules *rules, const api_version *from,
                const admission_context *context);

/* A new map of PATH to [value as converted, value as it was], or NULL if nothing is kept. */
json_t *convert_leftovers(const json_t *object);

/* The path at `version` of the field that the stored version has at `path`. For g_free. */
char *convert_path_down(const api_version *version, const char *path);
