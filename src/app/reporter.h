/* How library code tells a user what it is doing. A command supplies the functions. */
#pragma once
#include "app/change.h"
#include "app/progress.h"

typedef enum {
    /* Remarks beside the command's result. */
    NOTICE_CONTEXT,
    NOTICE_CAUTION,
    NOTICE_PROBLEM,

    /* Parts of the result. */
    NOTICE_DETAIL,
    NOTICE_WARNING,
    NOTICE_SUCCESS,
} notice_level;

typedef struct {
    void (*notice)(notice_level level, const char *format, ...) G_GNUC_PRINTF(2, 3);
    void (*stage_made)(const change *made, int stage);

    /* Called often while groups are waited for, and once with `is_final` at the end. */
    void (*progress)(progress *groups, GTimeSpan elapsed, bool is_final);
} reporter;
