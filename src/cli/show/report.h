/* The outcome of `validate`, in each of its forms, on standard output. */
#pragma once
#include "api/manifest.h"

void report_text(const manifest_set *set);
void report_json(const manifest_set *set);
void report_junit(const manifest_set *set);
void report_sarif(const manifest_set *set);

typedef struct {
    int valid, invalid, skipped; /* Objects. Text that cannot be read counts as an invalid one. */
    int errors, warnings;
} report_counts;

report_counts report_count(const manifest_set *set);
