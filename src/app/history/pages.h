/* Where the history is kept, on every store: in ConfigMaps of drover's own namespace. Changes and
 * machines each have a series of pages, so that no churn of machines pushes a change out. A series
 * has one open page, to which all writers append, and a bounded number of full ones. A page holds
 * one entry a line, as JSON, compressed with zstd. docs/reference/history.md lists the entries'
 * fields. */
#pragma once
#include "base/arena.h"
#include "io/loop.h"
#include "store/store.h"

typedef enum {
    HISTORY_CHANGES,
    HISTORY_MACHINES,
    HISTORY_SERIES_COUNT,
} history_series;

typedef struct {
    const char *type;  /* Of its entries. */
    guint page_length; /* In entries. */
    size_t entry_size; /* The most bytes of one. A page then fits a ConfigMap even uncompressed. */
    int pages_kept;    /* Besides the open one. */
} history_limits;

extern const history_limits history_limits_of[HISTORY_SERIES_COUNT];

typedef struct {
    history_series series;
    gint64 number;    /* Grows by one with each page of the series. */
    GPtrArray *lines; /* Oldest first. */
} history_page;

/* The ConfigMap of the open page, and that of a full one. */
const char *history_open_page_name(arena *memory, history_series series);
const char *history_full_page_name(arena *memory, history_series series, gint64 number);

/* A new ConfigMap. It serves as a patch, too. */
json_t *history_page_encode(const history_page *page, const char *name);

/* False for a ConfigMap that is not a page. A page whose entries cannot be read has NULL lines. */
bool history_page_decode(arena *memory, const json_t *config_map, history_page *page);

/* The lines of each series in an array of ConfigMaps, oldest first. */
typedef struct {
    GPtrArray *lines[HISTORY_SERIES_COUNT];
    int damaged_pages;
} history_lines;

history_lines history_lines_of(arena *memory, const json_t *config_maps);
