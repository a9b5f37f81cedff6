#include "providers/aws/client/user_data.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/embedded.h"
#include "providers/aws/client/eks_user_data.h"

extern const embedded_file boot_stub_files[];

enum {
    SECRET_PIECE = 48000,
    PARAMETER_PIECE = 3000, /* Its base64 fits the 4 KB of a standard parameter. */
    MOST_PIECES = 400,
    GZIP_WINDOW = 16 + MAX_WBITS,
};

GBytes *user_data_compressed(reconcile_context *ctx, const char *bytes, size_t length)
{
    z_stream stream = {.next_in = (const Bytef *)bytes, .avail_in = (uInt)length};
    int status = deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                              Z_DEFAULT_STRATEGY);
    g_assert(status == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, length);
    Bytef *compressed = stream.next_out = g_malloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    GBytes *result = g_bytes_new_take(compressed, stream.total_out);
    deflateEnd(&stream);
    return arena_own(ctx_arena(ctx), result, (GDestroyNotify)g_bytes_unref);
}

bool user_data_can_be_parked(const char *bytes)
{
    return g_regex_match_simple("\\A(#!|\\s*(## *template: *jinja\\s+)?#cloud-config\\s)", bytes,
                                G_REGEX_RAW, 0);
}

bool user_data_needs_protection(const char *bytes)
{
    return user_data_can_be_parked(bytes) || !eks_user_data_is_public(bytes);
}

static bool is_parameter(parked_data place)
{
    return g_str_has_prefix(place.prefix, PARAMETER_PREFIX);
}

static size_t piece_size(parked_data place)
{
    return is_parameter(place) ? PARAMETER_PIECE : SECRET_PIECE;
}

static const char *piece_name(reconcile_context *ctx, parked_data place, int index)
{
    return arena_printf(ctx_arena(ctx), "%s%c%d", place.prefix, is_parameter(place) ? '/' : '-',
                        index);
}

/* The name follows from the content, so a piece that exists is the right one. */
parked_data user_data_place(reconcile_context *ctx, const char *backend, const char *owner,
                            GBytes *compressed)
{
    bool in_ssm = g_strcmp0(backend, "ssm-parameter-store") == 0;
    g_autofree char *digest =
        g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)owner, strlen(owner),
                                g_bytes_get_data(compressed, NULL), g_bytes_get_size(compressed));
    parked_data place = {
        arena_printf(ctx_arena(ctx), "%s%.32s", in_ssm ? PARAMETER_PREFIX : SECRET_PREFIX, digest)};
    place.count = (int)((g_bytes_get_size(compressed) + piece_size(place) - 1) / piece_size(place));
    return place;
}

static aws_change parking_of(parked_data place, const char *name, const char *value,
                             const json_t *tags)
{
    aws_change change = {
        .subject = name, .hold = MINUTES(60), .key = name, .harmless = ERROR_EXISTS};
    if (is_parameter(place)) {
        change.api = AWS_SSM;
        change.action = "PutParameter";
        change.params = json_pack("{ssssss}", "Name", name, "Type", "SecureString", "Value", value);
    } else {
        change.api = AWS_SECRETS_MANAGER;
        change.action = "CreateSecret";
        change.params = json_pack("{ssssss}", "Name", name, "SecretBinary", value,
                                  "ClientRequestToken", name + strlen(SECRET_PREFIX));
    }
    tree_set(change.params, "Tags", aws_tag_list(tags));
    return change;
}

reconcile_result user_data_park(const aws_access *aws, parked_data place, GBytes *compressed,
                                const json_t *tags)
{
    size_t length = 0;
    const guchar *bytes = g_bytes_get_data(compressed, &length);
    reconcile_result state = result_settled();
    for (int i = 0; i < place.count; i++) {
        size_t start = (size_t)i * piece_size(place);
        g_autofree char *value =
            g_base64_encode(bytes + start, MIN(length - start, piece_size(place)));
        aws_change change = parking_of(place, piece_name(aws->ctx, place, i), value, tags);
        state = first_unsettled(state, aws_make(aws, change));
    }
    return state;
}

reconcile_result user_data_discard(const aws_access *aws, parked_data place)
{
    /* The place comes from a spec, which must not be a way to delete other secrets. */
    reconcile_result state = result_settled();
    if (!is_parameter(place) && !g_str_has_prefix(place.prefix, SECRET_PREFIX))
        return state;
    for (int i = 0; i < MIN(place.count, MOST_PIECES); i++) {
        const char *name = piece_name(aws->ctx, place, i);
        aws_change change =
            is_parameter(place)
                ? (aws_change){AWS_SSM, "DeleteParameter", name, json_pack("{ss}", "Name", name)}
                : (aws_change){
                      AWS_SECRETS_MANAGER, "DeleteSecret", name,
                      json_pack("{sssb}", "SecretId", name, "ForceDeleteWithoutRecovery", true)};
        change.hold = MINUTES(60);
        change.harmless = ERROR_NOT_FOUND;
        state = first_unsettled(state, aws_make(aws, change));
    }
    return state;
}

const char *user_data_stub(const aws_access *aws, parked_data place)
{
    arena *memory = ctx_arena(aws->ctx);
    json_auto_t *names = json_array();
    for (int i = 0; i < place.count; i++)
        json_array_append_new(names, json_string(piece_name(aws->ctx, place, i)));
    const char *url =
        aws_endpoint(memory, is_parameter(place) ? AWS_SSM : AWS_SECRETS_MANAGER, aws->region);
    g_autofree char *list = tree_dump(names);
    return arena_printf(memory, "#cloud-boothook\n%s\n\nmain(\"%s\", \"%s\", %s)\n",
                        boot_stub_files[0].text, url, aws->region, list);
}
