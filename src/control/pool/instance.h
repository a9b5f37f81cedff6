/* What both clouds do with an instance's object and its Machine. */
#pragma once
#include "control/core/pool_member.h"

/* Over the `members` of a pass, in either cloud. */
#define each_member(each, owner)                                                                \
    for (member * (each) = (owner)->members; (each) < (owner)->members + (owner)->member_count; \
         (each)++)

/* All false for a Machine that has not been made yet. */
const machine_traits *instance_traits(const summary *its_machine);

/* Deletes the Machine, which drains the Node and then deletes the object; or without one, the
 * object. Either may be NULL. */
void instance_retire(pass *p, const summary *object, const summary *its_machine);

/* Whether all that must happen while the instance runs has happened. */
bool instance_may_end(const machine *its_machine);

/* The keys of `ids` as a spec.providerIDList, which is NULL for none. */
json_t *provider_id_list(pass *p, const json_t *ids);

/* Whether it is annotated to take over what another store made. */
bool asks_to_adopt(const object_meta *object);
