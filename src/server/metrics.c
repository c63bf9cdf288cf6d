#include "server/metrics.h"

#include "base/host.h"
#include "base/log_output.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_MODELS = 32, /* later ones share the label "other" */
    MAX_BOUNDS = 15,
    TYPE_COUNT = QUESTION_NOUL + 1,
    CHECK_COUNT = CHECK_FAILED + 1,
    STATUS_COUNT = 600,
    LABEL_BYTES = 256,
};

/* Upper bounds of buckets, each list ending in 0. */
static const double SECONDS[MAX_BOUNDS + 1] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                               0.5,   1,      2.5,   5,    10,    30,   60};
static const double CONFIDENCES[] = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0};

static const char *const STAGE_NAMES[] = {"upload", "parse", "tokenize", "queue", "compute"};

struct histogram {
    uint64_t buckets[MAX_BOUNDS + 1], count;
    double sum;
};

struct model_counts {
    char label[LABEL_BYTES]; /* model="NAME" */
    uint64_t tokens;
    uint64_t confident[TYPE_COUNT], review[TYPE_COUNT];
    uint64_t reasons[REASON_COUNT], checks[CHECK_COUNT];
    struct histogram confidence[TYPE_COUNT];
};

struct route_counts {
    uint64_t statuses[STATUS_COUNT];
    struct histogram seconds;
};

struct server_metrics {
    pthread_mutex_t lock;
    struct histogram stages[STAGE_COUNT];
    struct model_counts models[MAX_MODELS + 1];
    size_t model_count;
    uint64_t reloads, failed_reloads;
    const struct http_route *routes;
    size_t route_count;
    struct route_counts by_route[]; /* with one more, for unknown paths */
};

struct server_metrics *metrics_create(const struct http_route *routes, size_t count,
                                      struct error *err)
{
    struct server_metrics *m = mem_alloc(1, sizeof *m + (count + 1) * sizeof m->by_route[0], err);

    if (m) {
        pthread_mutex_init(&m->lock, NULL);
        m->routes = routes;
        m->route_count = count;
    }
    return m;
}

void metrics_destroy(struct server_metrics *m)
{
    if (m)
        pthread_mutex_destroy(&m->lock);
    mem_free(m);
}

static void sample(struct histogram *h, const double *bounds, double value)
{
    size_t bucket = 0;

    while (bounds[bucket] > 0 && value > bounds[bucket])
        bucket++;
    h->buckets[bucket]++;
    h->count++;
    h->sum += value;
}

void metrics_count_request(struct server_metrics *m, const struct http_exchange *x, double seconds)
{
    struct route_counts *route =
        &m->by_route[x->route ? (size_t)(x->route - m->routes) : m->route_count];

    pthread_mutex_lock(&m->lock);
    route->statuses[x->status]++;
    sample(&route->seconds, SECONDS, seconds);
    if (x->status == STATUS_OK && x->route && x->route->blocks && !x->route->needs_store)
        for (size_t i = 0; i < STAGE_COUNT; i++)
            sample(&m->stages[i], SECONDS, x->seconds[i]);
    pthread_mutex_unlock(&m->lock);
}

/* A model's name may be any path, but a label must be UTF-8 with no quote, backslash or newline. */
static void model_label(char out[LABEL_BYTES], const char *name)
{
    char plain[LABEL_BYTES - 16];

    snprintf(plain, sizeof plain, "%s", name);
    for (char *c = plain; *c; c++)
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            *c = '_';
    snprintf(out, LABEL_BYTES, "model=\"%s\"", plain);
}

static struct model_counts *counts_for(struct server_metrics *m, const char *name)
{
    char label[LABEL_BYTES];

    model_label(label, name);
    for (size_t i = 0; i < m->model_count; i++)
        if (strcmp(m->models[i].label, label) == 0)
            return &m->models[i];
    if (m->model_count <= MAX_MODELS) {
        model_label(m->models[m->model_count].label, m->model_count < MAX_MODELS ? name : "other");
        m->model_count++;
    }
    return &m->models[m->model_count - 1];
}

void metrics_count_reply(struct server_metrics *m, const struct reply *reply)
{
    pthread_mutex_lock(&m->lock);
    struct model_counts *model = counts_for(m, reply->model);

    model->tokens += reply->input_tokens;
    for (size_t i = 0; i < reply->answer_count; i++) {
        const struct answer *answer = &reply->answers[i];
        const struct question *q = answer->question;

        (answer->reasons ? model->review : model->confident)[q->type]++;
        model->checks[answer->check]++;
        for (int reason = 0; reason < REASON_COUNT; reason++)
            model->reasons[reason] += (answer->reasons & REASON_BIT(reason)) != 0;
        sample(&model->confidence[q->type], CONFIDENCES,
               answer_confidence(q->type, answer->probabilities, q->option_count));
    }
    pthread_mutex_unlock(&m->lock);
}

void metrics_count_reload(struct server_metrics *m, bool succeeded)
{
    pthread_mutex_lock(&m->lock);
    ++*(succeeded ? &m->reloads : &m->failed_reloads);
    pthread_mutex_unlock(&m->lock);
}

/* The metric whose samples are being written. */
struct metric {
    struct buffer *out;
    const char *name;
};

static struct metric begin(struct buffer *out, const char *type, const char *name, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    return (struct metric){out, name};
}

static void write_single(struct buffer *out, const char *type, const char *name, const char *help,
                         double value)
{
    begin(out, type, name, help);
    buffer_printf(out, "%s %.15g\n", name, value);
}

struct labels {
    char text[LABEL_BYTES + 64];
};

static struct labels label(const char *others, const char *name, const char *value)
{
    struct labels out;

    snprintf(out.text, sizeof out.text, "%.280s%s%s=\"%s\"", others, others[0] ? "," : "", name,
             value);
    return out;
}

static void write_count(struct metric metric, const char *labels, uint64_t count)
{
    buffer_printf(metric.out, "%s{%s} %" PRIu64 "\n", metric.name, labels, count);
}

static void write_histogram(struct metric metric, const char *labels, const struct histogram *h,
                            const double *bounds)
{
    uint64_t below = 0;

    if (h->count == 0)
        return;
    for (size_t i = 0; bounds[i] > 0; i++) {
        below += h->buckets[i];
        buffer_printf(metric.out, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", metric.name, labels,
                      bounds[i], below);
    }
    buffer_printf(metric.out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", metric.name, labels,
                  h->count);
    buffer_printf(metric.out, "%s_sum{%s} %.15g\n", metric.name, labels, h->sum);
    buffer_printf(metric.out, "%s_count{%s} %" PRIu64 "\n", metric.name, labels, h->count);
}

static struct labels route_label(const struct server_metrics *m, size_t index)
{
    return label("", "route", index < m->route_count ? m->routes[index].paths[0] : "other");
}

static void write_requests(struct buffer *out, const struct server_metrics *m)
{
    struct metric metric = begin(out, "counter", "umpire_requests_total", "HTTP requests.");

    for (size_t i = 0; i <= m->route_count; i++) {
        for (int status = 0; status < STATUS_COUNT; status++) {
            char code[8];

            if (m->by_route[i].statuses[status] == 0)
                continue;
            snprintf(code, sizeof code, "%d", status);
            write_count(metric, label(route_label(m, i).text, "status", code).text,
                        m->by_route[i].statuses[status]);
        }
    }
    metric = begin(out, "histogram", "umpire_request_duration_seconds",
                   "Time from a request's head to its response.");
    for (size_t i = 0; i <= m->route_count; i++)
        write_histogram(metric, route_label(m, i).text, &m->by_route[i].seconds, SECONDS);
    metric = begin(out, "histogram", "umpire_stage_duration_seconds",
                   "Time that answered requests spent in each stage.");
    for (size_t i = 0; i < STAGE_COUNT; i++)
        write_histogram(metric, label("", "stage", STAGE_NAMES[i]).text, &m->stages[i], SECONDS);
}

static void write_answers(struct buffer *out, const struct server_metrics *m)
{
    const struct model_counts *end = m->models + m->model_count, *c;
    struct metric metric = begin(out, "counter", "umpire_answers_total", "Answers, by verdict.");

    for (c = m->models; c < end; c++) {
        for (size_t i = 0; i < TYPE_COUNT; i++) {
            struct labels type = label(c->label, "type", question_type_names[i]);

            write_count(metric, label(type.text, "verdict", "confident").text, c->confident[i]);
            write_count(metric, label(type.text, "verdict", "review").text, c->review[i]);
        }
    }
    metric = begin(out, "counter", "umpire_review_reasons_total", "Why answers needed review.");
    for (c = m->models; c < end; c++)
        for (size_t i = 0; i < REASON_COUNT; i++)
            write_count(metric, label(c->label, "reason", reason_names[i]).text, c->reasons[i]);
    metric = begin(out, "counter", "umpire_checks_total", "Cross-checks by a second model.");
    for (c = m->models; c < end; c++)
        for (size_t i = CHECK_AGREED; i < CHECK_COUNT; i++)
            write_count(metric, label(c->label, "result", check_names[i]).text, c->checks[i]);
    metric = begin(out, "histogram", "umpire_confidence", "The confidence of answers.");
    for (c = m->models; c < end; c++)
        for (size_t i = 0; i < TYPE_COUNT; i++)
            write_histogram(metric, label(c->label, "type", question_type_names[i]).text,
                            &c->confidence[i], CONFIDENCES);
    metric = begin(out, "counter", "umpire_input_tokens_total", "Tokens that replies reported.");
    for (c = m->models; c < end; c++)
        write_count(metric, c->label, c->tokens);
}

static void write_queue(struct buffer *out, const struct decider *decider)
{
    struct queue_stats queue = decider ? decider_queue_stats(decider) : (struct queue_stats){0};

    write_single(out, "gauge", "umpire_queue_requests", "Requests admitted and not yet answered.",
                 (double)queue.requests);
    write_single(out, "gauge", "umpire_queue_tokens", "Tokens admitted and not yet answered.",
                 (double)queue.tokens);
    write_single(out, "counter", "umpire_passes_total", "Passes through a model.",
                 (double)queue.passes);
    write_single(out, "counter", "umpire_computed_tokens_total", "Tokens in those passes.",
                 (double)queue.computed);
}

static void write_process(struct buffer *out, const struct server *server, bool is_loaded)
{
    write_count(begin(out, "gauge", "umpire_build_info", "The version, as a label."),
                "version=\"" UMPIRE_VERSION "\"", 1);
    write_single(out, "gauge", "umpire_ready", "1 while /ready answers 200.",
                 is_loaded && !server->draining);
    write_single(out, "gauge", "umpire_connections", "Open connections.",
                 (double)server->connections);
    write_single(out, "gauge", "umpire_requests_in_flight", "Requests on request threads.",
                 (double)server->working);
    write_single(out, "gauge", "umpire_buffered_bytes", "Memory that requests and replies hold.",
                 (double)server->buffered);
    write_single(out, "gauge", "umpire_log_queued_bytes", "Log lines that wait to be written.",
                 (double)log_output_queued_bytes());
    write_single(out, "counter", "umpire_log_dropped_lines_total", "Log lines that were lost.",
                 (double)log_output_dropped_lines());
    write_single(out, "gauge", "umpire_heap_blocks", "Blocks allocated and not yet freed.",
                 (double)mem_live_blocks());
    write_single(out, "gauge", "process_resident_memory_bytes", "Resident memory.",
                 (double)host_resident());
}

void metrics_write(struct buffer *out, const struct server *server, const struct service *service)
{
    struct server_metrics *m = server->metrics;

    write_process(out, server, service->decider != NULL);
    write_queue(out, service->decider);

    pthread_mutex_lock(&m->lock);
    struct metric metric = begin(out, "counter", "umpire_reloads_total", "Reloads on SIGHUP.");
    write_count(metric, "result=\"ok\"", m->reloads);
    write_count(metric, "result=\"failed\"", m->failed_reloads);
    write_requests(out, m);
    write_answers(out, m);
    pthread_mutex_unlock(&m->lock);
}
