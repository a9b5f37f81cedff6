/* Plans on a fixture, as `drover plan` makes them on a state file. */
#pragma once
#include "app/plan/plan.h"
#include "fixture.h"

/* Plans on a copy of the objects. drover must be stopped, and is left so. */
change_plan *fixture_plan(fixture *self, change *planned, bool refresh);

/* The same, for a change that may be refused. */
change_plan *fixture_try_plan(fixture *self, change *planned, bool refresh, GError **error);
