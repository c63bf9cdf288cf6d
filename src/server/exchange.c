#include "server/exchange.h"

#include "base/numbers.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* A request may hold this much however full the daemon is, so large ones cannot shut it out. */
enum { ALLOWANCE = 64 << 10 };

struct refusal {
    enum http_status status;
    const char *type;
};

/* The one place where errors become statuses. */
static struct refusal refusal_for(const struct fault *fault, enum error_kind kind)
{
    switch (kind) {
    case ERR_REQUEST:
        if (fault && fault->shape == FAULT_FIELD)
            return (struct refusal){STATUS_UNPROCESSABLE, fault->type};
        return (struct refusal){STATUS_BAD_REQUEST, "api_usage_error"};
    case ERR_UNKNOWN_MODEL:
        return (struct refusal){STATUS_BAD_REQUEST, "api_usage_error"};
    case ERR_TOO_LONG:
        return (struct refusal){STATUS_BAD_REQUEST, "max_tokens_exceeded"};
    case ERR_REFUSED:
        return (struct refusal){STATUS_BAD_REQUEST, "answer_refused"};
    case ERR_BUSY:
        return (struct refusal){STATUS_OVERLOADED, "system_overloaded"};
    case ERR_DEADLINE:
        return (struct refusal){STATUS_DEADLINE, "deadline_exceeded"};
    case ERR_CANCELLED:
        return (struct refusal){STATUS_CLIENT_GONE, "client_gone"};
    case ERR_REMOTE:
        return (struct refusal){STATUS_BAD_GATEWAY, "remote_error"};
    case ERR_DEVICE:
        return (struct refusal){STATUS_UNAVAILABLE, "device_failed"};
    case ERR_MEMORY:
        return (struct refusal){STATUS_UNAVAILABLE, "out_of_memory"};
    default:
        return (struct refusal){STATUS_INTERNAL, "internal_error"};
    }
}

void exchange_reply(struct http_exchange *x, enum http_status status, const char *content_type)
{
    x->status = status;
    x->content_type = content_type;
    if (x->reply.failed) {
        struct refusal refusal = refusal_for(NULL, ERR_MEMORY);

        x->status = refusal.status;
        x->error_type = refusal.type;
        x->content_type = "application/json";
    }
}

struct str exchange_body(const struct http_exchange *x)
{
    return x->reply.failed
               ? STR("{\"detail\":{\"error_type\":\"out_of_memory\",\"message\":\"out of memory\"},"
                     "\"error\":{\"code\":503,\"message\":\"out of memory\"}}")
               : buffer_str(&x->reply);
}

bool exchange_refuse_as(struct http_exchange *x, enum http_status status, const struct fault *fault,
                        const struct error *err)
{
    buffer_cleanup(&x->reply);
    fault_write(&x->reply, fault, status, err);
    x->error_type = fault->type;
    exchange_reply(x, status, "application/json");
    return false;
}

bool exchange_refuse(struct http_exchange *x, enum http_status status, const char *type,
                     const char *format, ...)
{
    struct error err;
    va_list args;

    va_start(args, format);
    vsnprintf(err.message, sizeof err.message, format, args);
    va_end(args);
    error_set(&err, ERR_REQUEST, "%s", err.message); /* makes it valid UTF-8 */
    return exchange_refuse_as(x, status, &(struct fault){type ? FAULT_TYPED : FAULT_TEXT, type},
                              &err);
}

static void write_failure(struct buffer *out, const struct fault *fault, const struct error *err)
{
    struct refusal refusal = refusal_for(fault, err->kind);
    const struct fault typed = {FAULT_TYPED, refusal.type};

    fault_write(out, fault && err->kind == ERR_REQUEST ? fault : &typed, refusal.status, err);
}

/* Other errors' messages may quote the request, which is not for the log. */
static bool is_logged(enum http_status status, enum error_kind kind)
{
    return status == STATUS_INTERNAL || status == STATUS_BAD_GATEWAY || kind == ERR_DEVICE;
}

void exchange_fail_state(struct http_exchange *x, size_t index, const struct fault *fault,
                         const struct error *err)
{
    struct refusal refusal = refusal_for(fault, err->kind);

    if (is_logged(refusal.status, err->kind))
        log_error("%s: states[%zu]: %s", x->id, index, err->message);
    if (refusal.status >= STATUS_INTERNAL)
        x->error_type = refusal.type;
    x->failed_states++;
    write_failure(&x->reply, fault, err);
}

bool exchange_fail(struct http_exchange *x, const struct fault *fault, const struct error *err)
{
    struct refusal refusal = refusal_for(fault, err->kind);

    if (is_logged(refusal.status, err->kind))
        log_error("%s: %s", x->id, err->message);
    buffer_cleanup(&x->reply);
    write_failure(&x->reply, fault, err);
    x->error_type = refusal.type;
    exchange_reply(x, refusal.status, "application/json");
    return false;
}

bool exchange_fail_store(struct http_exchange *x, const struct error *err)
{
    if (err->kind != ERR_IO && err->kind != ERR_INPUT)
        return exchange_fail(x, NULL, err);
    log_error("%s: %s", x->id, err->message);
    return exchange_refuse(x, STATUS_UNAVAILABLE, "store_unavailable",
                           "The store failed or did not answer; the log says why. Try again.");
}

bool exchange_hold(struct http_exchange *x, size_t bytes)
{
    size_t limit = x->service->settings.max_buffered_bytes;

    if (x->held + bytes > limit)
        return exchange_refuse(x, STATUS_TOO_LARGE, NULL,
                               "The request and its reply need more memory than the %zu bytes "
                               "that max_buffered_bytes allows. Send less at a time.",
                               limit);

    /* A refused request gives up its share in the same step. Otherwise several that come together
     * would each be refused for memory that the others are about to free. */
    size_t total = x->server->buffered;
    bool fits;

    do
        fits = total + bytes <= limit || x->held + bytes <= ALLOWANCE;
    while (!atomic_compare_exchange_weak(&x->server->buffered, &total,
                                         fits ? total + bytes : total - x->held));
    x->held = fits ? x->held + bytes : 0;
    x->most_held = max_size(x->most_held, x->held);
    if (fits)
        return true;
    buffer_cleanup(&x->body);
    return exchange_refuse(x, STATUS_OVERLOADED, "system_overloaded",
                           "Other requests fill the %zu bytes that max_buffered_bytes allows.",
                           limit);
}

void exchange_drop_body(struct http_exchange *x, size_t bytes)
{
    buffer_cleanup(&x->body);
    x->server->buffered += bytes - x->held;
    x->held = bytes;
}

bool exchange_client_gone(const struct http_exchange *x)
{
    ssize_t waiting = recv(x->socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT);

    return waiting == 0 || (waiting < 0 && errno != EAGAIN && errno != EINTR);
}

static double milliseconds(double seconds)
{
    return round(seconds * 1e5) / 100;
}

void exchange_log(const struct http_exchange *x, double seconds)
{
    const struct log_field fields[] = {
        {"id", str_of(x->id)},
        {"client", str_of(x->client.text)},
        {"method", {x->head.method, strnlen(x->head.method, 16)}},
        {"path", {x->head.path, strnlen(x->head.path, 128)}},
        {"status", .number = x->status},
        {"ms", .number = fmax(milliseconds(seconds), 0.01)},
        {"error", str_of(x->error_type ? x->error_type : "")},
        {"model", str_of(x->model)},
        {"states", .number = (double)x->states},
        {"failed", .number = (double)x->failed_states},
        {"questions", .number = (double)x->questions},
        {"review", .number = (double)x->reviews},
        {"tokens", .number = (double)x->tokens},
        {"queue_ms", .number = milliseconds(x->seconds[STAGE_QUEUE])},
        {"compute_ms", .number = milliseconds(x->seconds[STAGE_COMPUTE])},
        {"state", buffer_str(&x->state)},
    };

    if (!x->route || !x->route->is_probe || x->status == STATUS_FORBIDDEN)
        log_event("request", fields, COUNT_OF(fields));
}

void exchange_cleanup(struct http_exchange *x)
{
    exchange_drop_body(x, 0);
    buffer_cleanup(&x->reply);
    buffer_cleanup(&x->state);
    service_release(x->service);
    *x = (struct http_exchange){0};
}
