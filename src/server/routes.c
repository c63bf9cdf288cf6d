#include "server/routes.h"

#include "api/dumps.h"
#include "review/loop.h"
#include "server/access.h"
#include "server/body.h"
#include "server/decisions.h"
#include "server/files.h"
#include "server/metrics.h"
#include "server/reviews.h"
#include "server/store_metrics.h"

static bool check_loaded(struct http_exchange *x)
{
    return x->service->decider ||
           exchange_refuse(x, STATUS_UNAVAILABLE, "not_ready", "The models are still loading.");
}

/* The cause goes only to the log and to requests, since this route needs no key. */
static bool check_devices(struct http_exchange *x)
{
    struct error cause;

    return decider_check_devices(x->service->decider, &cause) ||
           exchange_refuse(x, STATUS_UNAVAILABLE, "not_ready",
                           "A GPU has failed. Reload or restart the server.");
}

static bool check_store(struct http_exchange *x)
{
    return x->server->store ||
           exchange_refuse(x, STATUS_NOT_FOUND, "no_store",
                           "This server keeps no decisions. Start it with --store FILE.");
}

static void answer_health(struct http_exchange *x)
{
    buffer_add(&x->reply, STR("{\"status\":\"ok\",\"version\":\"" UMPIRE_VERSION "\"}"));
    exchange_reply(x, STATUS_OK, "application/json");
}

static void answer_ready(struct http_exchange *x)
{
    if (x->server->draining) {
        exchange_refuse(x, STATUS_UNAVAILABLE, "not_ready", "The server is shutting down.");
    } else if (check_loaded(x) && check_devices(x)) {
        buffer_add(&x->reply, STR("{\"status\":\"ready\"}"));
        exchange_reply(x, STATUS_OK, "application/json");
    }
}

static void answer_metrics(struct http_exchange *x)
{
    bool shows_names = access_has_key(x); /* of questions and options, which are clients' text */

    metrics_write(&x->reply, x->server, x->service);
    if (x->server->store)
        store_metrics_write(&x->reply, x->server, shows_names);
    if (x->server->loop)
        review_loop_metrics(&x->reply, x->server->loop, shows_names);
    exchange_reply(x, STATUS_OK, "text/plain; version=0.0.4; charset=utf-8");
}

static void answer_models(struct http_exchange *x)
{
    size_t count;
    const struct served *served = decider_served(x->service->decider, &count);

    buffer_add(&x->reply, STR("{\"models\":["));
    for (size_t i = 0; i < count; i++) {
        buffer_add(&x->reply, i > 0 ? STR(",{\"name\":") : STR("{\"name\":"));
        dumps_string(&x->reply, str_of(served[i].name));
        buffer_add(&x->reply, STR(",\"description\":"));
        dumps_string(&x->reply, str_of(served[i].description));
        buffer_add(&x->reply, STR(",\"release_date\":"));
        dumps_string(&x->reply, str_of(served[i].release_date));
        buffer_add_char(&x->reply, '}');
    }
    buffer_add(&x->reply, STR("]}"));
    exchange_reply(x, STATUS_OK, "application/json");
}

static void answer_quality(struct http_exchange *x)
{
    struct error err;

    if (review_loop_quality(&x->reply, x->server->loop, &err))
        exchange_reply(x, STATUS_OK, "application/json");
    else
        exchange_fail_store(x, &err);
}

static void answer_chat(struct http_exchange *x)
{
    exchange_refuse(x, STATUS_BAD_REQUEST, "api_usage_error",
                    "umpire answers typed questions and generates no text. Send a state and "
                    "questions to POST /v1/systemone; /openapi.json describes them.");
}

#define STORE_ROUTE(needed) .scope = (needed), .needs_store = true, .blocks = true

const struct http_route routes[] = {
    {"POST",
     {"/v1/systemone", "/api/v1/systemone", "/api/alpha/decisions", "/typesafe/v1/systemone"},
     decisions_answer_one,
     .needs_models = true,
     .blocks = true},
    {"POST", {"/v1/batch"}, decisions_answer_batch, .needs_models = true, .blocks = true},
    {"GET", {"/v1/models", "/typesafe/v1/models"}, answer_models, .needs_models = true},
    {"GET", {"/v1/reviews"}, reviews_answer_items, STORE_ROUTE(SCOPE_REVIEW)},
    {"POST", {"/v1/reviews/release"}, reviews_answer_release, STORE_ROUTE(SCOPE_REVIEW)},
    {"POST", {"/v1/feedback"}, reviews_answer_feedback, STORE_ROUTE(SCOPE_REVIEW)},
    {"GET", {"/v1/quality"}, answer_quality, STORE_ROUTE(SCOPE_REVIEW), .needs_models = true},
    {"POST", {"/v1/forget"}, reviews_answer_forget, STORE_ROUTE(SCOPE_ADMIN)},
    {"GET", {"/health"}, answer_health, .is_public = true, .is_probe = true},
    {"GET", {"/ready"}, answer_ready, .is_public = true, .is_probe = true},
    {"GET", {"/metrics"}, answer_metrics, .is_public = true, .is_probe = true},
    {"POST", {"/v1/chat/completions"}, answer_chat, .is_public = true},
    {"GET", {"/"}, files_answer, .is_public = true, .is_page = true},
};
const size_t route_count = COUNT_OF(routes);

static const struct http_route *find_route(const char *path)
{
    if (files_have(path))
        path = "/";
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        for (const char *const *known = routes[i].paths; *known; known++)
            if (strcmp(*known, path) == 0)
                return &routes[i];
    return NULL;
}

/* Most often it is a base URL with one /v1 too many or too few. */
static bool refuse_path(struct http_exchange *x)
{
    struct error err;

    error_set(&err, ERR_REQUEST, "Not Found: %.200s. Questions go to POST /v1/systemone.",
              x->head.path);
    return exchange_refuse_as(x, STATUS_NOT_FOUND, &(struct fault){FAULT_TEXT, .text = "Not Found"},
                              &err);
}

static bool check_method(struct http_exchange *x)
{
    const char *method = strcmp(x->head.method, "HEAD") == 0 ? "GET" : x->head.method;

    if (!x->route)
        return refuse_path(x);
    if (x->shares_with_origin && strcmp(method, "OPTIONS") == 0) {
        exchange_reply(x, STATUS_NO_CONTENT, NULL);
        return false;
    }
    return strcmp(method, x->route->method) == 0 ||
           exchange_refuse(x, STATUS_BAD_METHOD, NULL, "Method Not Allowed");
}

void routes_admit(struct http_exchange *x)
{
    x->route = find_route(x->head.path);
    if (!access_check_site(x) || !check_method(x))
        return;
    if (!x->route->is_public && !access_check_key(x))
        return;
    if (x->route->needs_models && !check_loaded(x))
        return;
    if (x->route->needs_store && !check_store(x))
        return;
    if (x->route->blocks)
        body_expect(x);
}
