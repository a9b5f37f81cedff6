#include "api/provider_table.h"

typedef struct {
    GHashTable *rows, *providers;           /* By kind. */
    GPtrArray *kinds, *rules, *controllers; /* Each ends in NULL. */
} registry;

static void register_kind(registry *self, const provider_table *provider, const provider_kind *row)
{
    if (!g_hash_table_insert(self->rows, (void *)row->kind, (void *)row))
        g_error("%s is listed twice", row->kind->name);
    g_hash_table_insert(self->providers, (void *)row->kind, (void *)provider);
    g_ptr_array_add(self->kinds, (void *)row->kind);
    if (row->rules != NULL)
        g_ptr_array_add(self->rules, (void *)row->rules);
    if (row->controller != NULL)
        g_ptr_array_add(self->controllers, (void *)row->controller);
}

static const registry *get_registry(void)
{
    static registry all;
    if (all.rows != NULL)
        return &all;
    all = (registry){.rows = g_hash_table_new(NULL, NULL),
                     .providers = g_hash_table_new(NULL, NULL),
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
    const provider_kind *row = g_hash_table_lookup(get_registry()->rows, kind);
    return row != NULL ? row : &unlisted;
}

const provider_table *provider_table_of(const api_kind *kind)
{
    return g_hash_table_lookup(get_registry()->providers, kind);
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
