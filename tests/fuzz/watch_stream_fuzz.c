/* A stream gives the same events wherever it is cut. The first byte says where. */
#include "base/tree.h"
#include "store/kube/watch_stream.h"
#include "target.h"

static void record(void *events, watch_event event, json_t *object)
{
    g_assert(tree_string(object, "metadata.resourceVersion") != NULL);
    json_array_append_new(events, json_pack("[iO]", event, object));
}

static json_t *read_in_pieces(const char *bytes, size_t length, size_t piece)
{
    watch_stream stream = {record, json_array()};
    bool understood = true;
    for (size_t at = 0; at < length && understood; at += piece)
        understood = watch_stream_feed(&stream, bytes + at, MIN(piece, length - at), NULL);
    watch_stream_reset(&stream);
    json_array_append_new(stream.data, json_boolean(understood));
    return stream.data;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (length == 0)
        return 0;
    json_auto_t *whole = read_in_pieces((const char *)bytes + 1, length - 1, length);
    json_auto_t *cut = read_in_pieces((const char *)bytes + 1, length - 1, bytes[0] + 1U);
    g_assert(tree_equal(whole, cut));
    return 0;
}
