/* Files that are built into the program by tools/embed.py. */
#pragma once

/* A table of these ends in an empty one. */
typedef struct {
    const char *name; /* Without its folder. */
    const char *text;
} embedded_file;
