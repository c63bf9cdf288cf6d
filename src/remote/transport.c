#include "remote/transport.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "remote/refusal.h"

#include <curl/curl.h>
#include <math.h>
#include <pthread.h>

enum {
    POLL_MS = 20,           /* how soon an abandoned call ends */
    REPLY_BYTES = 1 << 20,  /* a reply may have this many, */
    REPLY_PER_REQUEST = 8,  /* and this many more for each byte of its request */
    MOST_RETRIES = 4,       /* of a request that has a deadline */
    PATIENCE_SECONDS = 300, /* for one that has none */
    LONGEST_BACKOFF_SECONDS = 30,
};

/* Each request in flight holds one of `max_in_flight` slots. A call keeps one slot and one multi
 * handle until it ends. Idle multi handles keep their connections open for later calls. */
struct transport {
    char *key;
    CURL *pattern; /* has the options that all requests share */
    struct curl_slist *headers;
    size_t max_in_flight;

    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
    double busy_until; /* when the last request that waits for a retry will be sent */
    size_t free_slots, waiting, idle_count;
    CURLM *idle[];
};

struct open_post {
    CURL *easy; /* NULL when not in use */
    size_t index;
    struct buffer body, reply;
    bool too_large;
    double retry_at; /* 0 unless it waits to be sent again */
    double waited;
    int retries;
};

/* One call of transport_post(). */
struct transport_call {
    struct transport *transport;
    const struct posts *posts;
    const struct remote_call *call;
    double timeout_at;
    CURLM *multi;
    struct open_post *transfers; /* [max_in_flight] */
    size_t slots, started, finished;
};

static size_t take_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct open_post *t = context;

    t->too_large =
        t->reply.length + size * count > REPLY_BYTES + REPLY_PER_REQUEST * t->body.length;
    if (!t->too_large)
        buffer_add(&t->reply, (struct str){bytes, size * count});
    return t->too_large || t->reply.failed ? 0 : size * count;
}

static bool add_header(struct transport *t, const char *name, const char *value, struct error *err)
{
    CLEANUP(mem) char *line = mem_printf(err, "%s%s", name, value);
    struct curl_slist *headers = line ? curl_slist_append(t->headers, line) : NULL;

    if (!headers)
        return fail(err, ERR_MEMORY, "out of memory");
    t->headers = headers;
    return true;
}

static bool set_options(struct transport *t, struct transport_options options, struct error *err)
{
    CURL *easy = t->pattern = curl_easy_init();

    if (options.key) {
        t->key = mem_strdup(options.key, err);
        if (!t->key || !add_header(t, "Authorization: Bearer ", t->key, err))
            return false;
    }
    if (!add_header(t, "Content-Type: ", "application/json", err) ||
        !add_header(t, "Expect:", "", err))
        return false;
    if (!easy || curl_easy_setopt(easy, CURLOPT_URL, options.url) ||
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, t->headers) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "umpire/" UMPIRE_VERSION) ||
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_reply) ||
        (options.ca_file && curl_easy_setopt(easy, CURLOPT_CAINFO, options.ca_file)))
        return fail(err, ERR_MEMORY, "out of memory");
    return true;
}

struct transport *transport_create(struct transport_options options, struct error *err)
{
    CLEANUP(transport)
    struct transport *t = mem_alloc(1, sizeof *t + options.max_in_flight * sizeof *t->idle, err);

    if (!t)
        return NULL;
    pthread_mutex_init(&t->lock, NULL);
    pthread_cond_init(&t->slot_freed, NULL);
    t->max_in_flight = t->free_slots = options.max_in_flight;
    return set_options(t, options, err) ? TAKE(t) : NULL;
}

void transport_destroy(struct transport *transport)
{
    if (!transport)
        return;
    for (size_t i = 0; i < transport->idle_count; i++)
        curl_multi_cleanup(transport->idle[i]);
    curl_easy_cleanup(transport->pattern);
    curl_slist_free_all(transport->headers);
    pthread_cond_destroy(&transport->slot_freed);
    pthread_mutex_destroy(&transport->lock);
    mem_free(transport->key);
    mem_free(transport);
}

static bool may_go_on(const struct transport_call *f, struct error *err)
{
    double now = clock_seconds();

    if (f->call->abandoned && f->call->abandoned(f->call->context))
        return fail(err, ERR_CANCELLED, "the caller has gone");
    if (now > f->timeout_at)
        return fail(err, ERR_REMOTE, "no answer within %g s (\"timeout\")", f->posts->timeout);
    if (f->call->deadline > 0 && now > f->call->deadline)
        return fail(err, ERR_DEADLINE, "no answer before the request's deadline");
    return true;
}

/* Waits a little for the call's first slot. */
static void seek_first_slot(struct transport_call *f)
{
    struct transport *t = f->transport;
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += POLL_MS * 1000000L;
    until.tv_sec += until.tv_nsec / 1000000000L;
    until.tv_nsec %= 1000000000L;

    pthread_mutex_lock(&t->lock);
    t->waiting++;
    while (t->free_slots == 0 && pthread_cond_timedwait(&t->slot_freed, &t->lock, &until) == 0)
        continue;
    t->waiting--;
    f->timeout_at = fmax(f->timeout_at, t->busy_until + f->posts->timeout);
    if (t->free_slots > 0) {
        t->free_slots--;
        f->slots = 1;
        f->multi = t->idle_count > 0 ? t->idle[--t->idle_count] : curl_multi_init();
    }
    pthread_mutex_unlock(&t->lock);
}

/* Holds a slot for each request in flight, and for more of them only if no other call waits. */
static void balance_slots(struct transport_call *f)
{
    struct transport *t = f->transport;
    size_t needed = max_size(f->started - f->finished, 1);

    pthread_mutex_lock(&t->lock);
    t->free_slots += f->slots - needed;

    size_t spare = t->free_slots - min_size(t->free_slots, t->waiting);

    f->slots = min_size(needed + spare, f->posts->count - f->finished);
    t->free_slots -= f->slots - needed;
    pthread_cond_broadcast(&t->slot_freed);
    pthread_mutex_unlock(&t->lock);
}

static void end_transfer(struct transport_call *f, struct open_post *t)
{
    if (t->easy)
        curl_multi_remove_handle(f->multi, t->easy);
    curl_easy_cleanup(t->easy);
    buffer_cleanup(&t->body);
    buffer_cleanup(&t->reply);
    *t = (struct open_post){0};
}

static void transport_call_cleanup(struct transport_call *f)
{
    struct transport *t = f->transport;

    for (size_t i = 0; f->transfers && i < t->max_in_flight; i++)
        end_transfer(f, &f->transfers[i]);
    mem_free(f->transfers);
    pthread_mutex_lock(&t->lock);
    if (f->multi)
        t->idle[t->idle_count++] = f->multi;
    t->free_slots += f->slots;
    pthread_cond_broadcast(&t->slot_freed);
    pthread_mutex_unlock(&t->lock);
}

static bool start_transfer(struct transport_call *f, struct error *err)
{
    struct open_post *t = f->transfers;

    while (t->easy)
        t++;
    t->index = f->started++;
    if (!f->posts->write(f->posts->context, t->index, &t->body, err) ||
        !buffer_check(&t->body, err))
        return false;
    pthread_mutex_lock(&f->transport->lock); /* a handle is for one thread at a time */
    t->easy = curl_easy_duphandle(f->transport->pattern);
    pthread_mutex_unlock(&f->transport->lock);
    if (!t->easy ||
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)t->body.length) ||
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDS, t->body.data) ||
        curl_easy_setopt(t->easy, CURLOPT_WRITEDATA, t) || curl_multi_add_handle(f->multi, t->easy))
        return fail(err, ERR_MEMORY, "out of memory");
    return true;
}

/* Sets the request aside, with its slot, until it is time to send it again. False if that would be
 * too late. */
static bool schedule_retry(struct transport_call *f, struct open_post *t, long status)
{
    double now = clock_seconds(), deadline = f->call->deadline;
    double patience = f->posts->is_trial ? f->posts->timeout : PATIENCE_SECONDS;
    curl_off_t asked = 0;

    curl_easy_getinfo(t->easy, CURLINFO_RETRY_AFTER, &asked);

    double wait =
        asked > 0 ? (double)asked : fmin(ldexp(0.25, t->retries), LONGEST_BACKOFF_SECONDS);
    if (deadline > 0 ? t->retries == MOST_RETRIES || now + wait >= deadline
                     : t->waited + wait > patience)
        return false;
    if (deadline == 0 && t->waited < 2 && t->waited + wait >= 2)
        log_warning("a remote model answered %ld; trying again for up to %g s", status, patience);
    curl_multi_remove_handle(f->multi, t->easy);
    buffer_clear(&t->reply);
    t->retries++;
    t->waited += wait;
    t->retry_at = now + wait;
    f->timeout_at = fmax(f->timeout_at, t->retry_at + f->posts->timeout);
    pthread_mutex_lock(&f->transport->lock);
    f->transport->busy_until = fmax(f->transport->busy_until, t->retry_at);
    pthread_mutex_unlock(&f->transport->lock);
    return true;
}

static bool start_retries(struct transport_call *f, struct error *err)
{
    for (size_t i = 0; i < f->transport->max_in_flight; i++) {
        struct open_post *t = &f->transfers[i];

        if (t->retry_at == 0 || t->retry_at > clock_seconds())
            continue;
        t->retry_at = 0;
        if (curl_multi_add_handle(f->multi, t->easy))
            return fail(err, ERR_MEMORY, "out of memory");
    }
    return true;
}

static bool read_reply(struct transport_call *f, struct open_post *t, CURLcode result,
                       struct error *err)
{
    long status = 0;

    if (t->too_large)
        return fail(err, ERR_REMOTE, "the server's reply is too large");
    if (!buffer_check(&t->reply, err))
        return false;
    if (result != CURLE_OK)
        return fail(err, ERR_REMOTE, "the request failed: %s", curl_easy_strerror(result));
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &status);

    CLEANUP(json) json_t *reply = json_parse(buffer_str(&t->reply), "reply", ERR_REMOTE, err);

    if (refusal_is_passing(status, reply) && schedule_retry(f, t, status))
        return true;
    if (status != 200)
        return refusal_explain(status, reply, f->posts->is_trial,
                               (struct refusal_secrets){f->transport->key, f->posts->state}, err);
    if (!reply && err->kind != ERR_MEMORY) /* the parser's message would quote it */
        return fail(err, ERR_REMOTE, "the server's reply is not JSON");
    return reply && f->posts->read(f->posts->context, t->index, reply, err);
}

/* Reads the replies that have come, or else waits a little for one. */
static bool collect(struct transport_call *f, struct error *err)
{
    size_t before = f->finished;
    const CURLMsg *done;
    int ignored;
    CURLMcode code = curl_multi_perform(f->multi, &ignored);

    while (code == CURLM_OK && (done = curl_multi_info_read(f->multi, &ignored))) {
        struct open_post *t = f->transfers;

        while (t->easy != done->easy_handle)
            t++;
        if (!read_reply(f, t, done->data.result, err))
            return false;
        if (t->retry_at > 0)
            continue;
        end_transfer(f, t);
        f->finished++;
    }
    if (code == CURLM_OK && f->finished == before)
        code = curl_multi_poll(f->multi, NULL, 0, POLL_MS, NULL);
    if (code != CURLM_OK)
        return fail(err, ERR_REMOTE, "the request failed: %s", curl_multi_strerror(code));
    return true;
}

bool transport_post(struct transport *transport, const struct posts *posts,
                    const struct remote_call *call, struct error *err)
{
    CLEANUP(transport_call)
    struct transport_call f = {transport, posts, call, clock_seconds() + posts->timeout};

    f.transfers = mem_alloc(transport->max_in_flight, sizeof *f.transfers, err);
    if (!f.transfers)
        return false;
    while (f.finished < posts->count) {
        if (!may_go_on(&f, err))
            return false;
        if (f.slots == 0) {
            seek_first_slot(&f);
            continue;
        }
        if (!f.multi)
            return fail(err, ERR_MEMORY, "out of memory");
        balance_slots(&f);
        while (f.started - f.finished < f.slots)
            if (!start_transfer(&f, err))
                return false;
        if (!start_retries(&f, err) || !collect(&f, err))
            return false;
    }
    return true;
}
