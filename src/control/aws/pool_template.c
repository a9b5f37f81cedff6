/* Keeps a pool's launch template as its spec and its bootstrap data have it. */
#include "base/digest.h"
#include "cloud/aws/ec2.h"
#include "control/aws/ingredients.h"
#include "control/aws/pool.h"

const char *pool_template_name(const pool_pass *pp)
{
    const char *names[] = {
        pp->group != NULL ? pp->group->template_name : NULL,
        meta_annotation(&pp->own->meta, ANNOTATION_AWS_TEMPLATE),
        pp->own->template_name,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (is_given(names[i]))
            return names[i];
    }
    return pp->own->meta.name;
}

static verdict add_bootstrap_data(const pool_pass *pp, template_content *content)
{
    pass *p = pp->p;
    const char *namespace = pp->own->meta.namespace;
    bootstrap_data data;
    verdict state = bootstrap_data_of(p, namespace, &pp->pool->template.spec, &data);
    if (!is_settled(state))
        return state;
    if (data.length > LONGEST_USER_DATA)
        return verdict_failed(p, "InvalidConfiguration",
                              "Secret %s holds %zu bytes, and EC2 takes at most %d as user data",
                              data.secret_name, data.length, LONGEST_USER_DATA);

    hex_digest digest = digest_of_bytes(data.bytes, data.length);
    content->user_data = data.bytes;
    content->user_data_length = data.length;
    content->secret_name_tag =
        instance_tag_key(p, content->spec, AWS_PROVIDER "/bootstrap-data-secret");
    content->data_digest_tag =
        instance_tag_key(p, content->spec, AWS_PROVIDER "/bootstrap-data-hash");
    json_object_update_new(content->instance_tags,
                           json_pack("{so ss}", content->secret_name_tag,
                                     json_sprintf("%s/%s", namespace, data.secret_name),
                                     content->data_digest_tag, digest.text));
    return state;
}

static verdict wanted_content(const pool_pass *pp, template_content *content)
{
    const aws_machine_pool *own = pp->own;
    const aws_instance_spec *spec = &own->instance;

    /* Instances carry none of drover's own tags, or adopting a group would replace them all. */
    json_t *tags = scope_tags(&pp->scope, own->tags, NULL);
    *content =
        (template_content){spec, .enclave = own->enclave, instance_tags(pp->p, spec, tags), tags};

    json_t *types = arena_tree(pass_arena(pp->p), aws_pool_instance_types(own));
    const char *type = given_or(spec->type, json_string_value(json_array_get(types, 0)));
    verdict data = add_bootstrap_data(pp, content);
    verdict groups =
        resolve_security_groups(&pp->scope, spec, NULL, &content->facts.security_groups);
    verdict rest =
        resolve_launch(&pp->scope, spec, type, pp->pool->template.spec.version, &content->facts);

    const char *kept_key = meta_annotation(&own->meta, ANNOTATION_AWS_KEPT_KEY);
    if (spec->ssh_key == NULL && kept_key != NULL)
        content->facts.ssh_key = kept_key;
    return either(data, either(groups, rest));
}

static verdict admit(const pool_pass *pp, const launch_template *template)
{
    object_meta *meta = &pp->own->meta;
    claim found = scope_claim(&pp->scope, template->tags, meta->name);
    verdict state =
        scope_admit(&pp->scope, template->tags, meta->name,
                    arena_printf(pass_arena(pp->p), "launch template %s", template->name), meta);
    if (is_settled(state) && found != CLAIM_OURS && pp->own->instance.ssh_key == NULL &&
        meta_annotation(meta, ANNOTATION_AWS_KEPT_KEY) == NULL)
        meta_set_annotation(meta, ANNOTATION_AWS_KEPT_KEY,
                            template->ssh_key ? template->ssh_key : "");
    return state;
}

static verdict keep_tags(const pool_pass *pp, const launch_template *template)
{
    const aws_access *aws = &pp->scope.aws;
    arena *memory = pass_arena(pp->p);
    object_meta *meta = &pp->own->meta;
    json_t *wanted = scope_tags(&pp->scope, pp->own->tags, meta->name);
    json_t *applied = memo_read(memory, meta, ANNOTATION_AWS_TAGS);
    tag_changes changes = tags_compare(memory, template->tags, wanted, applied);
    if (tags_differ(changes)) {
        template_watch(aws, template->name);
        return ec2_retag(aws, arena_tree(memory, json_pack("[s]", template->id)),
                         aws_topic(aws, "template", template->name), changes);
    }
    /* One annotation serves the template and the group, so it waits for both. */
    if (pp->group == NULL || !tags_differ(tags_compare(memory, pp->group->tags, wanted, applied)))
        memo_write(meta, ANNOTATION_AWS_TAGS, scope_extra_tags(&pp->scope, pp->own->tags));
    return verdict_settled();
}

verdict pool_keep_template(pool_pass *pp)
{
    const aws_access *aws = &pp->scope.aws;
    aws_machine_pool *own = pp->own;
    const char *name = pool_template_name(pp);
    const launch_template *template = NULL;
    template_content content;
    verdict state = template_find(aws, name, &template);
    if (template != NULL)
        state = admit(pp, template);
    if (!is_settled(state = either(state, wanted_content(pp, &content))))
        return state;

    meta_set_annotation(&own->meta, ANNOTATION_AWS_TEMPLATE, name);
    pass_checkpoint(pp->p);
    if (template == NULL)
        return template_create(aws, name, scope_tags(&pp->scope, own->tags, own->meta.name),
                               &content);

    own->template_id = template->id;
    own->template_version = arena_printf(pass_arena(pp->p), "%d", template->latest);
    template_difference difference = template_compare(template, &content);
    if (difference != TEMPLATE_NEW_SETTINGS)
        pp->template = template;

    /* Pruning comes first, as a template can be too full to take another version. */
    const char *in_use = pp->group != NULL ? pp->group->settings.template_version : NULL;
    verdict upkeep = either(keep_tags(pp, template), template_prune(aws, template, in_use));
    if (difference == TEMPLATE_SAME)
        return upkeep;
    return template_add_version(aws, template, &content, difference);
}
