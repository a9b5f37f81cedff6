#include "api/provider_table.h"

typedef struct {
    const provider_table *provider;
    const provider_kind *row;
} registration;

typedef struct {
    GHashTable *by_kind;
    GPtrArray *kinds, *rules, *controllers; /* Each ends in NULL. */
} registry;

static void register_kind(registry *self, const provider_table *provider, const provider_kind *row)
{
    registration added = {.provider = provider, .row = row};
    if (!g_hash_table_insert(self->by_kind, (void *)row->kind, g_memdup2(&added, sizeof added)))
        g_error("%s is listed twice", row->kind->name);
    g_ptr_array_add(self->kinds, (void *)row->kind);
    if (row->rules != NULL)
        g_ptr_array_add(self->rules, (void *)row->rules);
    if (row->controller != NULL)
        g_ptr_array_add(self->controllers, (void *)row->controller);
}

static const registry *get_registry(void)
{
    static registry all;
    if (all.by_kind != NULL)
        return &all;
    all = (registry){.by_kind = g_hash_table_new(NULL, NULL),
                     .kinds = g_ptr_array_new(),
                     .rules = g_ptr_array_new(),
                     .controllers = g_ptr_array_new()};
    for (const provider_table *const *provider = provider_tables; *provider != NULL; provider++) {
        for (const provider_kind *row = (*provider)->kinds; row->kind != NULL; row++)
            register_kind(&all, *provider, row);
    }
    g_ptr_array_add(all.kinds, NULL);
    g_ptr_array_add(all.rules, NULL);
    g_ptr_array_add(all.controllers, NULL);
    return &all;
}

const provider_kind *provider_kind_of(const api_kind *kind)
{
    static const provider_kind unlisted;
    const registration *found = g_hash_table_lookup(get_registry()->by_kind, kind);
    return found != NULL ? found->row : &unlisted;
}

const provider_table *provider_table_of(const api_kind *kind)
{
    const registration *found = g_hash_table_lookup(get_registry()->by_kind, kind);
    return found != NULL ? found->provider : NULL;
}

const api_kind *const *kind_list(void)
{
    return (const api_kind *const *)get_registry()->kinds->pdata;
}

const kind_rules *const *rules_list(void)
{
    return (const kind_rules *const *)get_registry()->rules->pdata;
}

const kind_rules *rules_of(const api_kind *kind)
{
    return provider_kind_of(kind)->rules;
}

const struct controller *const *controller_list(void)
{
    return (const struct controller *const *)get_registry()->controllers->pdata;
}

const struct controller *controller_for(const api_kind *kind)
{
    return provider_kind_of(kind)->controller;
}
