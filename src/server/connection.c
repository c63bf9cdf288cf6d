#include "server/connection.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/random.h"
#include "server/body.h"
#include "server/headers.h"
#include "server/metrics.h"
#include "server/routes.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* For a new connection to send its request, past max_connections or during a drain. */
static const double GRACE_SECONDS = 1;
/* For a client that was refused during its upload to read the refusal. */
static const double LINGER_SECONDS = 5;

enum { LARGE_BYTES = 4 << 20 };

enum phase {
    PHASE_NEW,
    PHASE_IDLE,
    PHASE_UPLOAD,
    PHASE_WORK,   /* suspended; the exchange belongs to a request thread */
    PHASE_WORKED, /* resumed */
    PHASE_REPLY,
    PHASE_LINGER, /* answered mid-upload, and discarding the rest */
};

struct connection {
    struct connections *all;
    struct connection *next, **link;
    struct MHD_Connection *mhd;
    int socket;
    bool is_surplus; /* past max_connections, so it gets one probe or one 529 */
    enum phase phase;
    double since, deadline;
    size_t received;
    struct worker_job job;
    struct http_exchange exchange; /* from PHASE_UPLOAD on */
};

static void enter(struct connection *c, enum phase phase, double seconds)
{
    c->phase = phase;
    c->since = clock_seconds();
    c->deadline = c->since + seconds;
}

static struct connection *connection_create(struct connections *all, struct MHD_Connection *mhd)
{
    CLEANUP(service) struct service *service = server_service(all->server);
    struct connection *c = mem_alloc(1, sizeof *c, &(struct error){0});

    if (!c)
        return NULL;
    c->all = all;
    c->mhd = mhd;
    c->socket = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    c->is_surplus = ++all->server->connections > all->limit;
    enter(c, PHASE_NEW, c->is_surplus ? GRACE_SECONDS : service->settings.idle_timeout);
    c->link = &all->first;
    c->next = all->first;
    if (c->next)
        c->next->link = &c->next;
    all->first = c;
    return c;
}

static void connection_destroy(struct connection *c)
{
    if (!c)
        return;
    *c->link = c->next;
    if (c->next)
        c->next->link = c->link;

    struct server *server = c->all->server;
    mem_free(c);
    server->connections--;
}

void connection_notify(void *all, struct MHD_Connection *mhd, void **slot,
                       enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *slot = connection_create(all, mhd);
    else
        connection_destroy(TAKE(*slot));
}

static enum MHD_Result read_header(void *out, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    struct http_head *head = out;
    const struct {
        const char *name, **value;
    } wanted[] = {
        {"Host", &head->host},
        {"Origin", &head->origin},
        {"Authorization", &head->authorization},
        {"Content-Type", &head->content_type},
        {"Content-Length", &head->content_length},
        {"Access-Control-Request-Headers", &head->preflight_headers},
        {"Sec-Fetch-Site", &head->fetch_site},
    };

    (void)kind;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (strcasecmp(name, wanted[i].name) == 0 && !*wanted[i].value)
            *wanted[i].value = value;
    if (strcasecmp(name, "Content-Encoding") == 0)
        head->content_encoding = head->content_encoding ? "stacked" : value;
    return MHD_YES;
}

static void record(const struct http_exchange *x)
{
    double seconds = clock_seconds() - x->start;

    metrics_count_request(x->server->metrics, x, seconds);
    exchange_log(x, seconds);
}

/* libmicrohttpd cannot respond during an upload, and if it responds before one it closes at once,
 * which resets a client that is still sending. So write the refusal ourselves and go on reading. */
static void refuse_mid_upload(struct connection *c)
{
    struct http_exchange *x = &c->exchange;
    struct str body = exchange_body(x);
    CLEANUP(buffer) struct buffer out = {0};
    struct headers headers;

    headers_for(&headers, x, true);
    buffer_printf(&out, "HTTP/1.1 %d %s\r\nContent-Length: %zu\r\n", x->status,
                  MHD_get_reason_phrase_for(x->status), body.length);
    for (size_t i = 0; i < headers.count; i++)
        buffer_printf(&out, "%s: %s\r\n", headers.list[i].name, headers.list[i].value);
    buffer_add(&out, STR("\r\n"));
    buffer_add(&out, body);
    exchange_drop_body(x, 0);
    record(x);
    if (!out.failed)
        send(c->socket, out.data, out.length, MSG_DONTWAIT);
    shutdown(c->socket, SHUT_WR);
    enter(c, PHASE_LINGER, LINGER_SECONDS);
}

static void begin_request(struct connection *c, const char *method, const char *path)
{
    struct connections *all = c->all;
    struct http_exchange *x = &c->exchange;

    *x = (struct http_exchange){
        .server = all->server,
        .service = server_service(all->server),
        .socket = c->socket,
        .client = address_host(
            MHD_get_connection_info(c->mhd, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr),
        .head = {method, path},
        .start = clock_seconds(),
    };
    snprintf(x->id, sizeof x->id, "req_%016" PRIx64 "%016" PRIx64, random_next(&all->random[0]),
             random_next(&all->random[1]));
    MHD_get_connection_values(c->mhd, MHD_HEADER_KIND, read_header, &x->head);
    x->head.limit = MHD_lookup_connection_value(c->mhd, MHD_GET_ARGUMENT_KIND, "limit");
    c->received = 0;
    enter(c, PHASE_UPLOAD, c->is_surplus ? GRACE_SECONDS : x->service->settings.upload_timeout);

    routes_admit(x);
    if (!x->status && c->is_surplus && !x->route->is_probe)
        exchange_refuse(x, STATUS_OVERLOADED, "system_overloaded",
                        "All %zu connections that max_connections allows are in use.", all->limit);
    if (x->head.content_length && !body_fits(x, strtoull(x->head.content_length, NULL, 10)))
        refuse_mid_upload(c);
}

/* The body of a request that is already refused is discarded, which keeps the connection usable. */
static void take_upload(struct connection *c, struct str piece)
{
    struct http_exchange *x = &c->exchange;

    c->received += piece.length;
    if (!body_fits(x, c->received))
        refuse_mid_upload(c);
    else if (!x->status && x->route->blocks && !body_add(x, piece))
        exchange_drop_body(x, 0);
}

void connections_hand_back(const struct connections *all, struct connection *c)
{
    /* So small a write to a pipe is atomic, and waits for room. */
    while (write(all->finished[1], &c, sizeof c) < 0 && errno == EINTR)
        continue;
}

static void work(void *connection)
{
    struct connection *c = connection;

    c->exchange.route->answer(&c->exchange);

    bool was_large = c->exchange.most_held > LARGE_BYTES;
    connections_hand_back(c->all, c);
    if (was_large)
        host_heap_trim();
}

static bool hand_to_worker(struct connection *c)
{
    struct http_exchange *x = &c->exchange;
    size_t limit = x->service->settings.max_requests;
    struct error err;

    if (x->server->working >= limit)
        return exchange_refuse(x, STATUS_OVERLOADED, "system_overloaded",
                               "The %zu requests that max_requests allows are under way.", limit);
    x->seconds[STAGE_UPLOAD] = clock_seconds() - x->start;
    c->job = (struct worker_job){work, c};
    if (!workers_submit(c->all->workers, &c->job, limit, &err))
        return exchange_fail(x, NULL, &err);
    c->all->server->working++;
    enter(c, PHASE_WORK, INFINITY);
    MHD_suspend_connection(c->mhd);
    return true;
}

void connections_resume(struct connections *all)
{
    struct connection *done[64];
    ssize_t bytes = read(all->finished[0], done, sizeof done);

    for (ssize_t i = 0; i < bytes / (ssize_t)sizeof done[0]; i++) {
        if (!done[i])
            continue;
        all->server->working--;
        enter(done[i], PHASE_WORKED, INFINITY);
        MHD_resume_connection(done[i]->mhd);
    }
}

static enum MHD_Result respond(struct connection *c)
{
    struct http_exchange *x = &c->exchange;
    struct str body = exchange_body(x);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.length, (void *)body.data, MHD_RESPMEM_PERSISTENT);
    struct headers headers;

    exchange_drop_body(x, body.length);
    record(x);
    enter(c, PHASE_REPLY, x->service->settings.upload_timeout);
    if (!response)
        return MHD_NO;
    headers_for(&headers, x, c->is_surplus || x->server->draining);
    for (size_t i = 0; i < headers.count; i++)
        MHD_add_response_header(response, headers.list[i].name, headers.list[i].value);

    enum MHD_Result result = MHD_queue_response(c->mhd, x->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result end_upload(struct connection *c)
{
    struct http_exchange *x = &c->exchange;

    if (!x->status && !x->route->blocks)
        x->route->answer(x);
    else if (!x->status && hand_to_worker(c))
        return MHD_YES;
    return respond(c);
}

/* Called for the head, for each piece of the body, at its end, and again after a resume. */
enum MHD_Result connection_handle(void *all, struct MHD_Connection *mhd, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **slot)
{
    struct connection *c =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct str piece = {upload, *upload_size};

    (void)all, (void)version;
    *upload_size = 0;
    if (!c)
        return MHD_NO;
    if (!*slot) {
        *slot = c;
        begin_request(c, method, path);
        return MHD_YES;
    }
    if (c->phase == PHASE_LINGER)
        return piece.length > 0 ? MHD_YES : MHD_NO;
    if (c->phase == PHASE_WORKED)
        return respond(c);
    if (piece.length == 0)
        return end_upload(c);
    take_upload(c, piece);
    return MHD_YES;
}

void connection_complete(void *all, struct MHD_Connection *mhd, void **slot,
                         enum MHD_RequestTerminationCode code)
{
    struct connection *c = TAKE(*slot);

    (void)all, (void)mhd, (void)code;
    if (!c)
        return;
    if (c->phase == PHASE_UPLOAD || c->phase == PHASE_WORKED) {
        exchange_fail(&c->exchange, NULL, &(struct error){ERR_CANCELLED});
        record(&c->exchange);
    }
    enter(c, PHASE_IDLE, c->exchange.service->settings.idle_timeout);
    exchange_cleanup(&c->exchange);
}

void connections_expire(struct connections *all)
{
    double now = clock_seconds();

    for (struct connection *c = all->first; c; c = c->next) {
        struct http_exchange *x = &c->exchange;
        bool is_uploading = c->phase == PHASE_UPLOAD;

        if (is_uploading && now > c->deadline) {
            if (!x->status)
                exchange_refuse(x, STATUS_SLOW_UPLOAD, NULL,
                                "The request body took longer than the %g s that upload_timeout "
                                "allows.",
                                c->deadline - c->since);
            refuse_mid_upload(c);
        } else if (now > c->deadline || (is_uploading && exchange_client_gone(x))) {
            shutdown(c->socket, SHUT_RDWR); /* which libmicrohttpd notices, and closes */
        }
    }
}

bool connections_busy(const struct connections *all)
{
    double now = clock_seconds();

    for (const struct connection *c = all->first; c; c = c->next)
        if (c->phase == PHASE_NEW ? now < c->since + GRACE_SECONDS
                                  : c->phase != PHASE_IDLE && c->phase != PHASE_LINGER)
            return true;
    return false;
}
