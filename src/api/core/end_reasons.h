/* Why a machine ends, as `drover history` shows it. */
#pragma once

#define END_OUTDATED "Outdated"
#define END_SCALED_DOWN "ScaledDown"
#define END_UNHEALTHY "Unhealthy"
#define END_EXPIRED "Expired"
#define END_REPLACE_REQUESTED "ReplaceRequested"
#define END_GROUP_DELETED "GroupDeleted"
#define END_INSTANCE_GONE "InstanceGone"
#define END_BY_CLOUD "EndedByCloud"
#define END_ORPHANED "Orphaned"
#define END_DELETED "Deleted" /* None of drover's controllers is known to have asked for it. */
