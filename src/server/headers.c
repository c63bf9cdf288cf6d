#include "server/headers.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

static void add(struct headers *h, const char *name, const char *value)
{
    assert(h->count < COUNT_OF(h->list));
    if (value && value[0]) {
        h->list[h->count].name = name;
        h->list[h->count++].value = value;
    }
}

/* About when half of the queue will have been worked off. */
static double seconds_until_room(const struct http_exchange *x)
{
    if (x->status != STATUS_OVERLOADED || !x->service->decider)
        return 1;

    struct queue_stats queue = decider_queue_stats(x->service->decider);
    double backlog =
        queue.tokens_per_second > 0 ? (double)queue.tokens / queue.tokens_per_second : 0;

    return fmin(fmax(round(backlog / 2), 1), 10);
}

static void add_cors(struct headers *h, const struct http_exchange *x)
{
    add(h, "Access-Control-Allow-Origin", x->head.origin);
    if (x->status == STATUS_NO_CONTENT) {
        add(h, "Access-Control-Allow-Methods", x->route->method);
        add(h, "Access-Control-Allow-Headers", x->head.preflight_headers);
        add(h, "Access-Control-Max-Age", "600");
    } else {
        add(h, "Access-Control-Expose-Headers",
            "x-typesafe-request-id, Retry-After, Server-Timing, X-Umpire-Verdict");
    }
}

static void add_page_policy(struct headers *h)
{
    add(h, "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    add(h, "Referrer-Policy", "same-origin");
    add(h, "Cache-Control", "no-cache");
}

static void add_timing(struct headers *h, const struct http_exchange *x)
{
    snprintf(h->server_timing, sizeof h->server_timing,
             "tokenize;dur=%.2f, queue;dur=%.2f, compute;dur=%.2f",
             x->seconds[STAGE_TOKENIZE] * 1e3, x->seconds[STAGE_QUEUE] * 1e3,
             x->seconds[STAGE_COMPUTE] * 1e3);
    add(h, "Server-Timing", h->server_timing);
}

void headers_for(struct headers *out, const struct http_exchange *x, bool closing)
{
    out->count = 0;
    add(out, "Content-Type", x->content_type);
    add(out, "x-typesafe-request-id", x->id);
    add(out, "X-Content-Type-Options", "nosniff");
    if (closing)
        add(out, "Connection", "close");
    if (x->service->settings.allow_origin)
        add(out, "Vary", "Origin");
    if (x->shares_with_origin)
        add_cors(out, x);

    if (x->status == STATUS_OVERLOADED || x->status == STATUS_UNAVAILABLE) {
        snprintf(out->retry_after, sizeof out->retry_after, "%.0f", seconds_until_room(x));
        add(out, "Retry-After", out->retry_after);
    } else if (x->status == STATUS_UNAUTHORIZED) {
        add(out, "WWW-Authenticate", "Bearer");
    } else if (x->status == STATUS_BAD_METHOD) {
        add(out, "Allow", strcmp(x->route->method, "GET") == 0 ? "GET, HEAD" : x->route->method);
    } else if (x->status == STATUS_BAD_ENCODING) {
        add(out, "Accept-Encoding", "zstd, gzip");
    } else if (x->status == STATUS_OK && x->route->needs_store) {
        add(out, "Cache-Control", "no-store");
    } else if (x->status == STATUS_OK && x->route->blocks) {
        add_timing(out, x);
        if (x->questions > 0)
            add(out, "X-Umpire-Verdict",
                x->reviews + x->failed_states > 0 ? "review" : "confident");
    } else if (x->status == STATUS_OK && x->route->is_page) {
        add_page_policy(out);
    }
}
