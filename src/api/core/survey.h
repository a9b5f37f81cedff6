/* Warnings that compare a core object with the rest of the input; see kind_rules.survey. */
#pragma once
#include "api/rules.h"

/* References to objects that are not there. Fragments are normal, so this stays quiet unless the
 * input has other objects of the wanted kind, or the referring object's Cluster. */
void survey_references(const review *group, size_t count);

/* Deployments whose selector also matches another's machines. */
void survey_selectors(const review *group, size_t count);
