#include "store/kube/catalog.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "store/kube/watch.h"

#define FAILURE_MEMORY SECONDS(2)

typedef struct {
    kube_catalog *catalog;
    char *label;
    provider_contract contract;
    gint64 generation;
    guint listing; /* The last snapshot that had it. */

    /* A CRD with no label, such as that of an identity, is read whole for its storage version. */
    const char *storage_version;
    kube_call *reading;
    GError *failure;
    GTimeSpan failed_at;
} definition;

struct kube_catalog {
    kube_client *client;
    kube_watch *watch;
    GHashTable *definitions; /* By the CRD's name. */
    guint listing;
    bool synced;
    GError *trouble;
    timer_callback changed;
    void *data;
};

/* v1 > v1beta2 > v1beta1 > v1alpha4: by stability, then by the two numbers. */
static guint64 rank_of(const char *version)
{
    if (*version != 'v')
        return 0;
    char *stage = NULL;
    guint64 major = g_ascii_strtoull(version + 1, &stage, 10);
    guint64 minor = g_ascii_strtoull(stage + strspn(stage, G_CSET_a_2_z), NULL, 10);
    guint64 stability = *stage == '\0' ? 3 : 1 + (guint64)g_str_has_prefix(stage, "beta");
    return stability << 40 | (major & 0xfffff) << 20 | (minor & 0xfffff);
}

const char *kube_pick_version(const char *label, const char *preferred)
{
    g_auto(GStrv) versions = g_strsplit(label, "_", -1);
    if (preferred != NULL && g_strv_contains((const char *const *)versions, preferred))
        return g_intern_string(preferred);
    const char *best = versions[0];
    for (char **version = versions; *version != NULL; version++) {
        if (rank_of(*version) > rank_of(best))
            best = *version;
    }
    return g_intern_string(best);
}

static void forget_storage_version(definition *crd)
{
    crd->storage_version = NULL;
    kube_call_cancel(&crd->reading);
    g_clear_error(&crd->failure);
}

static void definition_free(void *data)
{
    definition *crd = data;
    forget_storage_version(crd);
    g_free(crd->label);
    g_free(crd);
}

static void read_labels(definition *crd, const json_t *labels)
{
    static const struct {
        const char *key;
        provider_contract contract;
    } contracts[] = {
        {CLUSTER_GROUP "/v1beta2", CONTRACT_V1BETA2},
        {CLUSTER_GROUP "/v1beta1", CONTRACT_V1BETA1},
    };
    g_clear_pointer(&crd->label, g_free);
    crd->contract = CONTRACT_ANY;
    for (size_t i = 0; i < G_N_ELEMENTS(contracts) && crd->label == NULL; i++) {
        const char *value = json_string_value(json_object_get(labels, contracts[i].key));
        if (value != NULL && *value != '\0') {
            crd->label = g_strdup(value);
            crd->contract = contracts[i].contract;
        }
    }
}

static void on_listing(void *data)
{
    ((kube_catalog *)data)->listing++;
}

static void remember(kube_catalog *self, const char *name, const json_t *object)
{
    definition *crd = g_hash_table_lookup(self->definitions, name);
    if (crd == NULL) {
        crd = g_new0(definition, 1);
        crd->catalog = self;
        g_hash_table_insert(self->definitions, g_strdup(name), crd);
    }
    gint64 generation = tree_int(object, "metadata.generation", 0);
    if (generation != crd->generation)
        forget_storage_version(crd);
    crd->generation = generation;
    crd->listing = self->listing;
    read_labels(crd, tree_get(object, "metadata.labels"));
}

static void on_changed(void *data, json_t *object, bool gone)
{
    kube_catalog *self = data;
    const char *name = tree_string(object, "metadata.name");
    if (name == NULL)
        return;
    if (gone)
        g_hash_table_remove(self->definitions, name);
    else
        remember(self, name, object);
    if (self->synced)
        self->changed(self->data);
}

static gboolean was_not_listed(G_GNUC_UNUSED void *name, void *crd, void *catalog)
{
    return ((definition *)crd)->listing != ((kube_catalog *)catalog)->listing;
}

static void on_synced(void *data, G_GNUC_UNUSED guint64 version,
                      G_GNUC_UNUSED provider_contract contract)
{
    kube_catalog *self = data;
    g_hash_table_foreach_remove(self->definitions, was_not_listed, self);
    g_clear_error(&self->trouble);
    self->synced = true;
    self->changed(self->data);
}

static void on_troubled(void *data, const GError *error)
{
    kube_catalog *self = data;
    g_clear_error(&self->trouble);
    if (error != NULL)
        fail(&self->trouble, error_is(error, ERROR_NO_SUCH_KIND) ? ERROR_FAILED : error->code,
             "cannot read the CRDs: %s", error->message);
    self->changed(self->data);
}

static void on_definition_read(void *data, json_t *object, const GError *error)
{
    definition *crd = data;
    crd->reading = NULL;
    tree_each(version, tree_get(object, "spec.versions")) {
        if (tree_bool(version, "storage"))
            crd->storage_version = g_intern_string(tree_string(version, "name"));
    }
    if (crd->storage_version == NULL) {
        fail(&crd->failure, ERROR_FAILED, "cannot read the CRD: %s",
             error != NULL ? error->message : "it has no storage version");
        crd->failed_at = loop_uptime(kube_client_loop(crd->catalog->client));
    }
    crd->catalog->changed(crd->catalog->data);
}

static kube_resolution fail_with(const GError *cause, GError **error)
{
    g_propagate_error(error, g_error_copy(cause));
    return RESOLUTION_FAILED;
}

static kube_resolution read_storage_version(definition *crd, const char *name, GError **error)
{
    kube_client *client = crd->catalog->client;
    if (crd->failure && loop_uptime(kube_client_loop(client)) < crd->failed_at + FAILURE_MEMORY)
        return fail_with(crd->failure, error);
    if (crd->reading == NULL) {
        g_clear_error(&crd->failure);
        g_autoptr(GString) path = kube_path((kube_resource){&crd_kind, "v1"}, NULL, name, NULL);
        crd->reading = kube_client_send(client, &(kube_request){"GET", path->str},
                                        (completion){on_definition_read, crd});
    }
    return RESOLUTION_PENDING;
}

static kube_resolution look_up(kube_catalog *self, kube_resource *resource, GError **error)
{
    const api_kind *kind = resource->kind;
    g_autofree char *name = g_strconcat(kind->plural, ".", kind->group, NULL);
    definition *crd = g_hash_table_lookup(self->definitions, name);
    if (self->trouble != NULL && (crd == NULL || !self->synced))
        return fail_with(self->trouble, error);
    if (!self->synced)
        return RESOLUTION_PENDING;
    if (crd == NULL) {
        fail(error, ERROR_NO_SUCH_KIND, "the CRD %s is not installed", name);
        return RESOLUTION_FAILED;
    }
    resource->contract = crd->contract;
    if (crd->label != NULL)
        resource->version = kube_pick_version(crd->label, kind->version);
    else if (kind->version == NULL)
        resource->version = crd->storage_version;
    return resource->version != NULL ? RESOLUTION_READY : read_storage_version(crd, name, error);
}

kube_resolution kube_catalog_resolve(kube_catalog *self, const api_kind *kind,
                                     kube_resource *resource, GError **error)
{
    *resource = (kube_resource){kind, kind->version, CONTRACT_ANY};
    if (kind->version != NULL && !g_str_has_suffix(kind->group, "." CLUSTER_GROUP))
        return RESOLUTION_READY;
    if (self->watch == NULL) {
        store_watcher watcher = {.listing = on_listing,
                                 .changed = on_changed,
                                 .synced = on_synced,
                                 .troubled = on_troubled,
                                 .data = self};
        self->watch = kube_watch_new(self->client, (kube_resource){&crd_kind, "v1"}, &watcher,
                                     WATCH_METADATA_ONLY);
    }
    return look_up(self, resource, error);
}

kube_catalog *kube_catalog_new(kube_client *client, timer_callback changed, void *data)
{
    kube_catalog *self = g_new(kube_catalog, 1);
    *self = (kube_catalog){
        .client = client,
        .definitions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, definition_free),
        .changed = changed,
        .data = data,
    };
    return self;
}

void kube_catalog_free(kube_catalog *self)
{
    if (self == NULL)
        return;
    kube_watch_free(self->watch);
    g_hash_table_unref(self->definitions);
    g_clear_error(&self->trouble);
    g_free(self);
}
