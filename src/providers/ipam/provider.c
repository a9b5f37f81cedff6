/* The kinds through which infrastructure providers get addresses from IPAM providers. They come
 * with Cluster API's core, which serves them and reconciles neither. */
#include "api/provider_table.h"
#include "providers/ipam/api/kinds.h"

static const provider_kind kinds[] = {
    {&ip_claim_kind, &ip_claim_rules},
    {&ip_address_kind, &ip_address_rules},
    {0},
};

const provider_table ipam_provider = {
    .name = "ipam", .title = "IPAM", .kinds = kinds, .comes_with_core = true};
