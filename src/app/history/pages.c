#include "app/history/pages.h"

#include <string.h>
#include <zstd.h>

#include "api/meta.h"
#include "api/names.h"

#define LABEL_HISTORY "drover/history"
#define ANNOTATION_PAGE "drover/history-page"
#define DATA_KEY "entries.jsonl.zst"

enum {
    LARGEST_PAGE = 4 << 20 /* Bytes of text. Anybody's ConfigMap can claim to be a page. */
};

const history_limits history_limits_of[] = {
    [HISTORY_CHANGES] = {"change", .page_length = 250, .entry_size = 4000, .pages_kept = 40},
    [HISTORY_MACHINES] = {"machine", .page_length = 1000, .entry_size = 1000, .pages_kept = 40},
};

const char *history_open_page_name(arena *memory, history_series series)
{
    return arena_printf(memory, "drover-history-%ss", history_limits_of[series].type);
}

const char *history_full_page_name(arena *memory, history_series series, gint64 number)
{
    return arena_printf(memory, "%s-%" G_GINT64_FORMAT, history_open_page_name(memory, series),
                        number);
}

json_t *history_page_encode(const history_page *page, const char *name)
{
    g_autoptr(GString) text = g_string_new(NULL);
    array_each(const char, line, page->lines)
        g_string_append_c(g_string_append(text, line), '\n');
    size_t room = ZSTD_compressBound(text->len);
    g_autofree guchar *packed = g_malloc(room);
    size_t size = ZSTD_compress(packed, room, text->str, text->len, 1);
    g_assert(!ZSTD_isError(size));
    g_autofree char *encoded = g_base64_encode(packed, size);
    return json_pack("{ss ss s{ss ss s{ss} s{so}} s{ss}}", "apiVersion", "v1", "kind", "ConfigMap",
                     "metadata", "namespace", SYSTEM_NAMESPACE, "name", name, "labels",
                     LABEL_HISTORY, history_limits_of[page->series].type, "annotations",
                     ANNOTATION_PAGE, json_sprintf("%" G_GINT64_FORMAT, page->number), "binaryData",
                     DATA_KEY, encoded);
}

static GPtrArray *decode_lines(arena *memory, const char *encoded)
{
    gsize size = 0;
    g_autofree guchar *packed = g_base64_decode(encoded != NULL ? encoded : "", &size);
    unsigned long long length = ZSTD_getFrameContentSize(packed, size);
    if (length > LARGEST_PAGE) /* So are the values that stand for errors. */
        return NULL;
    char *text = arena_alloc(memory, length + 1, 1);
    if (ZSTD_decompress(text, length, packed, size) != length)
        return NULL;
    GPtrArray *lines = arena_list(memory);
    for (char *rest = NULL, *line = strtok_r(text, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest))
        g_ptr_array_add(lines, line);
    return lines;
}

bool history_page_decode(arena *memory, const json_t *config_map, history_page *page)
{
    const object_meta meta = {.tree = (json_t *)config_map};
    for (history_series series = 0; series < HISTORY_SERIES_COUNT; series++) {
        if (g_strcmp0(meta_label(&meta, LABEL_HISTORY), history_limits_of[series].type) != 0)
            continue;
        const json_t *data = json_object_get(tree_get(config_map, "binaryData"), DATA_KEY);
        *page = (history_page){
            .series = series,
            .number = CLAMP(meta_int_annotation(&meta, ANNOTATION_PAGE, 0), 0, G_MAXINT32),
            .lines = decode_lines(memory, json_string_value(data))};
        return true;
    }
    return false;
}

static int compare_pages(const void *a, const void *b)
{
    const history_page *first = a, *second = b;
    if (first->series != second->series)
        return first->series < second->series ? -1 : 1;
    return (first->number > second->number) - (first->number < second->number);
}

history_lines history_lines_of(arena *memory, const json_t *config_maps)
{
    history_lines all = {.lines = {arena_list(memory), arena_list(memory)}};
    g_autoptr(GArray) pages = g_array_new(false, false, sizeof(history_page));
    tree_each(config_map, config_maps) {
        history_page page;
        if (!history_page_decode(memory, config_map, &page))
            continue;
        if (page.lines != NULL)
            g_array_append_val(pages, page);
        else
            all.damaged_pages++;
    }
    g_array_sort(pages, compare_pages);
    for (guint i = 0; i < pages->len; i++) {
        const history_page *page = &g_array_index(pages, history_page, i);
        /* A full page is copied before the open one starts afresh, so for a time it is both. */
        if (i == 0 || compare_pages(page - 1, page) != 0)
            g_ptr_array_extend(all.lines[page->series], page->lines, NULL, NULL);
    }
    return all;
}
