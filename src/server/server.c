#include "server/server.h"

#include "review/loop.h"
#include "server/http.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/store_metrics.h"
#include "store/pool.h"
#include "store/upkeep.h"

static bool check_exposure(const struct address *address, const struct service *service,
                           struct error *err)
{
    if (address->is_loopback || service->keys.count > 0 || service->settings.allow_no_key)
        return true;
    return fail(err, ERR_USAGE,
                "other machines can reach %s, so it needs a key: give --api-key-file FILE or set "
                "UMPIRE_API_KEY, or pass --allow-no-key if something else guards it",
                address->url);
}

/* Requests that wait for a stalled store must leave threads for those that need only a model. */
static bool open_store(struct server *server, const struct settings *settings, struct error *err)
{
    const char *location = settings->store;

    return (server->store_metrics = store_metrics_create(err)) &&
           (server->writer = store_writer_start(location, err)) &&
           (server->upkeep = store_upkeep_start(location, settings->retention_days, err)) &&
           (server->store = store_pool_create(location, settings->max_requests / 2, err));
}

struct server *server_start(const struct server_options *options, struct error *err)
{
    CLEANUP(server) struct server *server = mem_alloc(1, sizeof *server, err);

    if (!server)
        return NULL;
    server->options = *options;
    pthread_mutex_init(&server->lock, NULL);
    server->metrics = metrics_create(routes, route_count, err);
    server->service = server->metrics ? service_create(options, err) : NULL;
    if (!server->service)
        return NULL;
    log_set_format(server->service->settings.log_format);
    if (!address_parse(&server->address, server->service->settings.listen, err) ||
        !check_exposure(&server->address, server->service, err))
        return NULL;
    if (server->service->settings.store && !open_store(server, &server->service->settings, err))
        return NULL;
    server->http = http_start(server, err);
    return server->http ? TAKE(server) : NULL;
}

static void warn_of_fixed_settings(const struct settings *now, const struct settings *before)
{
    if (strcmp(now->listen, before->listen) != 0)
        log_warning("a new \"listen\" takes effect only on a restart");
    if (strcmp(now->store ? now->store : "", before->store ? before->store : "") != 0 ||
        now->retention_days != before->retention_days)
        log_warning("a new \"store\" or \"retention_days\" takes effect only on a restart");
    if (now->max_error != before->max_error || now->tune != before->tune ||
        strcmp(now->teacher ? now->teacher : "", before->teacher ? before->teacher : "") != 0)
        log_warning("a new \"max_error\", \"teacher\" or \"tune\" takes effect only on a restart");
    if (now->max_connections != before->max_connections)
        log_warning("a new \"max_connections\" takes effect only on a restart");
}

/* Its settings are those that the store was opened with. */
static bool start_loop(struct server *server, const struct settings *s,
                       const struct decider *decider, struct error *err)
{
    struct review_loop_options options = {.store = s->store,
                                          .max_error = s->max_error,
                                          .teacher = s->teacher,
                                          .tunes = s->tune,
                                          .log_format = s->log_format,
                                          .learner_flags = server->options.learner_flags,
                                          .models = server->options.decider};

    server->loop = review_loop_start(&options, decider, err);
    return server->loop != NULL;
}

static struct service *load_service(struct server *server, const struct service *old,
                                    struct error *err)
{
    CLEANUP(service) struct service *service = service_create(&server->options, err);
    struct roster_options options = server->options.decider;

    if (!service || !check_exposure(&server->address, service, err))
        return NULL;
    options.config = service->config;
    options.max_queue_tokens = service->settings.max_queue_tokens;
    if (service->settings.log_format == LOG_JSON)
        options.hub.progress = NULL; /* every line must be JSON */
    service->decider = decider_create(&options, old->decider, err);
    if (!service->decider || (server->store && !server->loop &&
                              !start_loop(server, &old->settings, service->decider, err)))
        return NULL;
    if (server->loop)
        review_loop_set_audit_rate(server->loop, service->settings.audit_rate,
                                   service->settings.is_audit_rate_given);
    return TAKE(service);
}

bool server_load(struct server *server, struct error *err)
{
    struct service *old = server->service; /* only this function changes it */
    struct service *service = load_service(server, old, err);

    if (old->decider)
        metrics_count_reload(server->metrics, service != NULL);
    if (!service)
        return false;
    log_set_format(service->settings.log_format);
    warn_of_fixed_settings(&service->settings, &old->settings);
    pthread_mutex_lock(&server->lock);
    server->service = service;
    pthread_mutex_unlock(&server->lock);
    service_release(old);
    return true;
}

const char *server_url(const struct server *server)
{
    return server->address.url;
}

double server_drain_seconds(struct server *server)
{
    CLEANUP(service) struct service *service = server_service(server);

    return service->settings.drain_delay + service->settings.drain_timeout;
}

void server_drain(struct server *server)
{
    server->draining = true;
    http_destroy(TAKE(server->http));
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    server_drain(server);
    review_loop_destroy(server->loop);
    store_pool_destroy(server->store);
    store_upkeep_destroy(server->upkeep);
    store_writer_destroy(server->writer);
    store_metrics_destroy(server->store_metrics);
    service_release(server->service);
    metrics_destroy(server->metrics);
    pthread_mutex_destroy(&server->lock);
    mem_free(server);
}
