/* A pool's launch template, and how to tell from it alone which revision an instance has.
 *
 * Join tokens rotate, so most versions differ from the last only in user data or tags, and are soon
 * deleted. Each version's description therefore names the first version of its revision. */
#pragma once
#include "cloud/tags.h"
#include "providers/aws/client/launch_data.h"
#include "providers/aws/client/request.h"
#include "providers/aws/client/user_data.h"

/* Consecutive versions that make the same instances. */
typedef struct {
    int first, last;
    const char *revision;

    /* Of the version `last`. */
    json_t *settings;
    const char *settings_digest, *data_digest;
    parked_data parked; /* What its user data fetches; all zero if that is the data itself. */
} version_range;

typedef struct {
    const char *id, *name;
    json_t *tags;
    int latest, default_version;
    json_t *versions;
    version_range *ranges; /* At least one, and the newest first. */
    size_t range_count;
} launch_template;

/* Settled once `*found` is set, to NULL if there is none. */
reconcile_result template_find(const aws_access *aws, const char *name,
                               const launch_template **found);

typedef struct {
    const aws_instance_spec *spec;
    launch_facts facts;
    bool enclave;
    json_t *instance_tags, *volume_tags;

    const char *data_digest_tag; /* The key of the instance's tag that holds the data's digest. */
    const char *user_data;
    size_t user_data_length;

    /* If the user data only fetches the bootstrap data: that data, and where it is to wait. */
    GBytes *compressed;
    parked_data parked;

    /* Of an imported group: the data that the spec edits (launch_spec.h), and the name of the
     * bootstrap Secret, which counts for the revision although no tag has it. */
    const json_t *base;
    const char *secret;
} template_content;

/* `version` is a number, "$Latest", or anything else for the default version. */
int template_version_number(const launch_template *template, const char *version);

/* That version as AWS describes it. NULL if there is none, or no `template`. */
const json_t *template_version(const launch_template *template, const char *version);

/* Settled once `*bytes` is set, to NULL if there is no such version or it has no user data. */
reconcile_result template_user_data(const aws_access *aws, const char *template_id, int version,
                                    GBytes **bytes);

/* As template_settings and template_revision, but from LaunchTemplateData and the name of the
 * bootstrap Secret. */
json_t *template_settings_of(const json_t *data, const char *secret);
const char *template_revision_of(reconcile_context *ctx, const json_t *settings);

/* A new tree in the form of a version_range's `settings`. */
json_t *template_settings(const template_content *content);

/* New LaunchTemplateData, without the user data. */
json_t *template_data(const template_content *content);

/* The same for contents that differ only in tags and user data. */
const char *template_revision(reconcile_context *ctx, const template_content *content);

/* Gives the revision of `content` to the versions that hold it, whoever wrote them. */
void template_recognize(reconcile_context *ctx, const launch_template *template,
                        const template_content *content);

/* The template as it was when that version was its latest, or NULL. `template` may be NULL. */
const launch_template *template_as_of(reconcile_context *ctx, const launch_template *template,
                                      int version);

/* The range that a version is in, or NULL. */
const version_range *template_range_of(const launch_template *template, int version);

typedef enum {
    TEMPLATE_SAME,
    TEMPLATE_NEW_DATA, /* User data or tags. */
    TEMPLATE_NEW_REVISION,
} template_difference;

/* Compares `wanted` with the latest version. */
template_difference template_compare(reconcile_context *ctx, const launch_template *template,
                                     const template_content *wanted);

bool template_has_data(const launch_template *template, const template_content *wanted);
bool template_range_has_data(const version_range *range, const template_content *wanted);

/* These two are never settled. The caller stops calling them once a read shows their result. */
reconcile_result template_create(const aws_access *aws, const char *name, const json_t *tags,
                                 const template_content *content);
reconcile_result template_add_version(const aws_access *aws, const launch_template *template,
                                      const template_content *content,
                                      template_difference difference);

/* Keeps the default version, the newest few, and those whose numbers are in `needed`. */
reconcile_result template_prune(const aws_access *aws, const launch_template *template,
                                const json_t *needed);

/* Settled only when there is nothing to change. */
reconcile_result template_retag(const aws_access *aws, const launch_template *template,
                                tag_changes changes);

reconcile_result template_delete(const aws_access *aws, const launch_template *template);

/* Has the template read every few seconds for as long as each reconcile calls this. */
void template_watch(const aws_access *aws, const char *name);
