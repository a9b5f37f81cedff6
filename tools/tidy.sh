#!/bin/sh
# clang-tidy, without its count of the warnings that it hid in system headers.
output=$(clang-tidy --quiet "$@" 2>&1)
status=$?
printf '%s' "$output" | grep -v '^[0-9]* warnings\? generated\.$'
exit $status
