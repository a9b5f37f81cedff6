/* The progress of groups on standard error: redrawn on a terminal, and elsewhere as lines. */
#pragma once
#include "app/progress.h"

/* Shows what has changed. Call it as often as you like. The final state stays on the screen. */
void progress_show(progress *groups, GTimeSpan elapsed, bool is_final);

/* A bar of at most `width` cells for up to `most` machines, for g_free. */
char *mix_bar(machine_mix mix, int most, int width);
#define MIX_LEGEND "▒ old  █ new  ░ not available"
