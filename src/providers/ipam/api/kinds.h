/* IPAddressClaim and IPAddress. */
#pragma once
#include "api/rules.h"

extern const api_kind ip_claim_kind, ip_address_kind;
extern const kind_rules ip_claim_rules, ip_address_rules;
