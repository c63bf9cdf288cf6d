#include "server/http.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "server/connection.h"

#include <errno.h>
#include <math.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

enum {
    SURPLUS_CONNECTIONS = 64, /* accepted past the limit, so that they get a 529 */
    OTHER_FILES = 48,
    SPARE_FILES = 4096, /* for remote models' connections */
};

static const double EXPIRY_SECONDS = 0.2;

struct http {
    struct connections connections;
    struct MHD_Daemon *daemon;
    double next_expiry;
    pthread_t thread;
    bool is_running;
};

/* Waits for the network, a request thread or the next check of deadlines, and does what is due. */
static void run_once(struct http *http)
{
    int finished = http->connections.finished[0], highest = finished;
    double seconds = fmax(http->next_expiry - clock_seconds(), 0);
    MHD_UNSIGNED_LONG_LONG milliseconds;
    fd_set readable, writable, failed;

    FD_ZERO(&readable);
    FD_ZERO(&writable);
    FD_ZERO(&failed);
    FD_SET(finished, &readable);
    MHD_get_fdset(http->daemon, &readable, &writable, &failed, &highest); /* on Linux, one epoll */
    if (MHD_get_timeout(http->daemon, &milliseconds) == MHD_YES)
        seconds = fmin(seconds, (double)milliseconds / 1e3);

    struct timeval wait = {.tv_usec = (suseconds_t)(seconds * 1e6)};
    if (select(highest + 1, &readable, &writable, &failed, &wait) > 0 &&
        FD_ISSET(finished, &readable))
        connections_resume(&http->connections);
    MHD_run(http->daemon);
    if (clock_seconds() >= http->next_expiry) {
        connections_expire(&http->connections);
        http->next_expiry = clock_seconds() + EXPIRY_SECONDS;
    }
}

static void drain(struct http *http)
{
    struct server *server = http->connections.server;
    CLEANUP(service) struct service *service = server_service(server);
    double end = clock_seconds() + (service->decider ? service->settings.drain_delay : 0);

    while (clock_seconds() < end)
        run_once(http);
    MHD_run(http->daemon); /* accepts the connections in the backlog */
    close(MHD_quiesce_daemon(http->daemon));

    end += service->settings.drain_timeout;
    while (connections_busy(&http->connections) && clock_seconds() < end)
        run_once(http);

    /* libmicrohttpd aborts if it is stopped while a connection is suspended. */
    server->out_of_time = true;
    while (server->working > 0)
        run_once(http);
}

static void *run(void *context)
{
    struct http *http = context;

    while (!http->connections.server->draining)
        run_once(http);
    drain(http);
    return NULL;
}

/* Raises the limit on open files as far as is needed and allowed. */
static size_t affordable_connections(size_t wanted)
{
    const size_t reserve = SURPLUS_CONNECTIONS + OTHER_FILES;
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return wanted;

    const struct rlimit raised = {min_size(files.rlim_max, wanted + reserve + SPARE_FILES),
                                  files.rlim_max};
    if (raised.rlim_cur > files.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        files = raised;

    size_t allowed = max_size(files.rlim_cur, reserve + 1) - reserve;
    if (allowed < wanted)
        log_warning("the limit on open files allows only %zu connections", allowed);
    return min_size(allowed, wanted);
}

static bool start_daemon(struct http *http, struct error *err)
{
    struct connections *all = &http->connections;
    int listener = address_listen(&all->server->address, err);

    if (listener < 0)
        return false;
    /* clang-format off */
    http->daemon = MHD_start_daemon(
        MHD_USE_AUTO | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, connection_handle, all,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(all->limit + SURPLUS_CONNECTIONS),
        MHD_OPTION_NOTIFY_CONNECTION, connection_notify, all,
        MHD_OPTION_NOTIFY_COMPLETED, connection_complete, all,
        MHD_OPTION_END);
    /* clang-format on */
    if (!http->daemon)
        return fail(err, ERR_IO, "cannot start libmicrohttpd: %s", strerror(errno));

    int problem = pthread_create(&http->thread, NULL, run, http);
    if (problem)
        return fail(err, ERR_IO, "cannot start a thread: %s", strerror(problem));
    http->is_running = true;
    return true;
}

DEFINE_CLEANUP(http)

struct http *http_start(struct server *server, struct error *err)
{
    CLEANUP(http) struct http *http = mem_alloc(1, sizeof *http, err);

    if (!http)
        return NULL;

    struct connections *all = &http->connections;
    *all = (struct connections){
        .server = server,
        .workers = workers_create(err),
        .finished = {-1, -1},
        .limit = affordable_connections(server->service->settings.max_connections),
    };
    if (!all->workers)
        return NULL;
    if (pipe(all->finished) != 0 || getentropy(all->random, sizeof all->random) != 0)
        return fail(err, ERR_IO, "cannot start the server: %s", strerror(errno));
    return start_daemon(http, err) ? TAKE(http) : NULL;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;

    struct connections *all = &http->connections;
    if (http->is_running) {
        connections_hand_back(all, NULL);
        pthread_join(http->thread, NULL);
    }
    workers_destroy(all->workers);
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    if (all->finished[0] >= 0) {
        close(all->finished[0]);
        close(all->finished[1]);
    }
    mem_free(http);
}
