/* YAML that cloud-init runs through Jinja before it parses it. */
#pragma once
#include "base/tree.h"

/* As yaml_dump, but each Jinja tag in a string is written as it is, since YAML's escapes would
 * break the quotes in it. What opens a tag and never closes it, as in ${#list[@]}, stays text. */
char *jinja_yaml_dump(const json_t *tree);
