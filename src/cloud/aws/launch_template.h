/* A pool's launch template, and how to tell from it alone which instances are outdated.
 *
 * Join tokens rotate, so most versions differ from the last only in user data. Each version's
 * description therefore names the first version that had its other settings. */
#pragma once
#include "cloud/aws/launch_data.h"
#include "cloud/aws/request.h"

typedef struct {
    const char *id, *name;
    json_t *tags;
    int latest, default_version;

    /* Of the latest version. */
    int since; /* Instances of lower versions have other settings. 0 if drover cannot tell. */
    const char *ssh_key;
    const char *settings_digest, *data_digest;
    json_t *settings;
} launch_template;

/* Settled once `*found` is set, to NULL if there is none. */
verdict template_find(const aws_access *aws, const char *name, const launch_template **found);

typedef struct {
    const aws_instance_spec *spec;
    launch_facts facts;
    bool enclave;
    json_t *instance_tags, *volume_tags;

    /* The instance's tags must give the bootstrap Secret under these two keys. */
    const char *secret_name_tag, *data_digest_tag;
    const char *user_data;
    size_t user_data_length;
} template_content;

typedef enum {
    TEMPLATE_SAME,
    TEMPLATE_NEW_DATA,
    TEMPLATE_NEW_SETTINGS,
} template_difference;

template_difference template_compare(const launch_template *template,
                                     const template_content *wanted);

/* These two are never settled: the next read that shows their result ends the need for them. */
verdict template_create(const aws_access *aws, const char *name, const json_t *tags,
                        const template_content *content);
verdict template_add_version(const aws_access *aws, const launch_template *template,
                             const template_content *content, template_difference difference);

/* Keeps the default version, the newest few, and `in_use`, which may be NULL. */
verdict template_prune(const aws_access *aws, const launch_template *template, const char *in_use);

verdict template_delete(const aws_access *aws, const launch_template *template);

/* Has it read every few seconds for as long as passes go on asking. */
void template_watch(const aws_access *aws, const char *name);
