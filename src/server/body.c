#include "server/body.h"

#include <strings.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

enum { PIECE_BYTES = 32 << 10, ZSTD_WINDOW_LOG = 23 };

static bool out_of_memory(struct http_exchange *x)
{
    return exchange_fail(x, NULL, &(struct error){ERR_MEMORY, "out of memory"});
}

bool body_expect(struct http_exchange *x)
{
    const char *name = x->head.content_encoding, *type = x->head.content_type;

    if (type && strncasecmp(type, "multipart/", strlen("multipart/")) == 0)
        return exchange_refuse(x, STATUS_BAD_REQUEST, "api_usage_error",
                               "umpire reads text only. Send the request as application/json.");
    if (!name || !name[0] || strcasecmp(name, "identity") == 0)
        x->encoding = ENCODING_NONE;
    else if (strcasecmp(name, "gzip") == 0 || strcasecmp(name, "x-gzip") == 0)
        x->encoding = ENCODING_GZIP;
    else if (strcasecmp(name, "zstd") == 0)
        x->encoding = ENCODING_ZSTD;
    else
        return exchange_refuse(x, STATUS_BAD_ENCODING, NULL,
                               "Content-Encoding must be one layer of zstd or gzip.");
    return true;
}

bool body_fits(struct http_exchange *x, size_t bytes)
{
    size_t limit = x->service->settings.max_body_bytes;

    return bytes <= limit ||
           exchange_refuse(x, STATUS_TOO_LARGE, NULL,
                           "The request body, sent or decompressed, is larger than the %zu bytes "
                           "that max_body_bytes allows.",
                           limit);
}

bool body_add(struct http_exchange *x, struct str piece)
{
    if (!body_fits(x, x->body.length + piece.length) || !exchange_hold(x, piece.length))
        return false;
    buffer_add(&x->body, piece);
    return !x->body.failed || out_of_memory(x);
}

static bool refuse_damaged(struct http_exchange *x, const char *problem)
{
    return exchange_refuse(x, STATUS_BAD_REQUEST, NULL, "The request body is not valid %s: %s.",
                           x->encoding == ENCODING_GZIP ? "gzip" : "zstd", problem);
}

static bool run_inflate(struct http_exchange *x, z_stream *stream)
{
    char piece[PIECE_BYTES];

    for (;;) {
        stream->next_out = (Bytef *)piece;
        stream->avail_out = sizeof piece;

        int result = inflate(stream, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return out_of_memory(x);
        if (result != Z_OK && result != Z_STREAM_END)
            return refuse_damaged(x, stream->msg ? stream->msg : "it ends too soon");
        if (!body_add(x, (struct str){piece, sizeof piece - stream->avail_out}))
            return false;
        if (result == Z_STREAM_END && stream->avail_in == 0)
            return true;
        if (result == Z_STREAM_END) /* another member follows */
            inflateReset(stream);
    }
}

static bool decode_gzip(struct http_exchange *x, struct str packed)
{
    const int gzip_wrapper = 16;
    z_stream stream = {.next_in = (const Bytef *)packed.data, .avail_in = (uInt)packed.length};

    if (inflateInit2(&stream, MAX_WBITS + gzip_wrapper) != Z_OK)
        return out_of_memory(x);

    bool ok = run_inflate(x, &stream);
    inflateEnd(&stream);
    return ok;
}

/* As a stream, because the JavaScript SDK's frames do not state their size. */
static bool run_zstd(struct http_exchange *x, ZSTD_DCtx *stream, ZSTD_inBuffer in)
{
    char piece[PIECE_BYTES];

    for (;;) {
        ZSTD_outBuffer out = {piece, sizeof piece, 0};
        size_t awaited = ZSTD_decompressStream(stream, &out, &in);

        if (ZSTD_getErrorCode(awaited) == ZSTD_error_memory_allocation)
            return out_of_memory(x);
        if (ZSTD_getErrorCode(awaited) == ZSTD_error_frameParameter_windowTooLarge)
            return refuse_damaged(x, "its window is larger than 8 MiB");
        if (ZSTD_isError(awaited))
            return refuse_damaged(x, ZSTD_getErrorName(awaited));
        if (!body_add(x, (struct str){piece, out.pos}))
            return false;
        if (in.pos == in.size && (awaited == 0 || out.pos < out.size))
            return awaited == 0 || refuse_damaged(x, "it ends too soon");
    }
}

static bool decode_zstd(struct http_exchange *x, struct str packed)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();

    if (!stream)
        return out_of_memory(x);
    ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);

    bool ok = run_zstd(x, stream, (ZSTD_inBuffer){packed.data, packed.length, 0});
    ZSTD_freeDCtx(stream);
    return ok;
}

bool body_decode(struct http_exchange *x)
{
    if (x->encoding == ENCODING_NONE)
        return true;

    CLEANUP(buffer) struct buffer packed = x->body;
    x->body = (struct buffer){0};
    return x->encoding == ENCODING_GZIP ? decode_gzip(x, buffer_str(&packed))
                                        : decode_zstd(x, buffer_str(&packed));
}
