#include "hub/client.h"

#include "base/buffer.h"
#include "base/log.h"
#include "hub/places.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    REPLY_LIMIT = 32 << 20,
    MOST_PAGES = 100,
    MOST_TRIES = 4,
    MOST_LIMITED_TRIES = 6, /* under a rate limit, as in huggingface_hub */
    LONGEST_WAIT_SECONDS = 600,
    DEFAULT_PATIENCE = 60,
    BRIEF_SECONDS = 3,
};

struct client {
    struct arena arena;
    const struct hub_source *source;
    const char *endpoint;
    const char *host; /* for messages: the endpoint may hold a password */
    struct curl_slist *authorization;
    enum client_patience patience;
    bool token_refused;
    /* Of the requests that failed since the last wait: */
    bool drop_token, rate_limited;
    long asked_seconds;
};

struct client *client_create(const struct hub_source *source, enum client_patience patience,
                             struct error *err)
{
    CLEANUP(client) struct client *client = mem_alloc(1, sizeof *client, err);

    if (!client)
        return NULL;
    client->source = source;
    client->patience = patience;
    client->endpoint = hub_endpoint(&client->arena, err);

    const char *token = client->endpoint ? hub_token(&client->arena, err) : NULL;
    if (!token)
        return NULL;

    const char *at = strrchr(client->endpoint, '@');
    client->host = at ? at + 1 : strchr(client->endpoint, '/') + 2;
    if (*token) {
        /* libcurl drops this header when a redirect leads to another host. */
        CLEANUP(mem) char *header = mem_printf(err, "Authorization: Bearer %s", token);

        client->authorization = header ? curl_slist_append(NULL, header) : NULL;
        if (!client->authorization)
            return fail(err, ERR_MEMORY, "out of memory");
    }
    return TAKE(client);
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    curl_slist_free_all(client->authorization);
    arena_cleanup(&client->arena);
    mem_free(client);
}

/* libcurl reads the proxy variables itself, but these only the curl program does. */
static CURLcode trust_certificates(CURL *request)
{
    static const char *const bundles[] = {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"};
    const char *folder = hub_getenv("SSL_CERT_DIR");

    if (folder) /* not every TLS library has this */
        curl_easy_setopt(request, CURLOPT_CAPATH, folder);
    for (size_t i = 0; i < COUNT_OF(bundles); i++)
        if (hub_getenv(bundles[i]))
            return curl_easy_setopt(request, CURLOPT_CAINFO, hub_getenv(bundles[i]));
    return CURLE_OK;
}

CURL *client_request(const struct client *client, const char *url, struct error *err)
{
    const char *timeout = hub_getenv("HF_HUB_DOWNLOAD_TIMEOUT");
    long patience = timeout ? strtol(timeout, NULL, 10) : 0;
    CURL *request = curl_easy_init();

    if (patience < 1 || patience > 3600)
        patience = DEFAULT_PATIENCE;
    if (!request || curl_easy_setopt(request, CURLOPT_URL, url) ||
        curl_easy_setopt(request, CURLOPT_USERAGENT, "umpire/" UMPIRE_VERSION) ||
        trust_certificates(request) ||
        curl_easy_setopt(request, CURLOPT_REDIR_PROTOCOLS_STR,
                         str_starts_with(str_of(url), STR("https:")) ? "https" : "http,https")) {
        curl_easy_cleanup(request);
        return fail(err, ERR_MEMORY, "libcurl could not set up a request");
    }
    curl_easy_setopt(request, CURLOPT_HTTPHEADER,
                     client->token_refused ? NULL : client->authorization);
    curl_easy_setopt(request, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(request, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(request, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(request, CURLOPT_CONNECTTIMEOUT, 15L);
    curl_easy_setopt(request, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(request, CURLOPT_LOW_SPEED_TIME, patience);
    if (client->patience == CLIENT_BRIEF)
        curl_easy_setopt(request, CURLOPT_TIMEOUT, (long)BRIEF_SECONDS);
    return request;
}

/* The hub says `RateLimit: "api";r=0;t=55`: no requests remain, for 55 seconds. Others say
 * Retry-After. 0 if there is neither. */
static long seconds_asked(CURL *request, long status)
{
    struct curl_header *limit;
    curl_off_t after = 0;
    char seconds[10];

    if (status == 429 && !curl_easy_header(request, "RateLimit", 0, CURLH_HEADER, -1, &limit) &&
        sscanf(limit->value, "%*[^;]; r = 0 ; t = %9[0-9]", seconds) == 1)
        return strtol(seconds, NULL, 10) + 1; /* it is rounded down */
    curl_easy_getinfo(request, CURLINFO_RETRY_AFTER, &after);
    return (long)after;
}

/* Notes what the next try must do differently. False if there is no point in one. */
static bool note_status(struct client *client, CURL *request, long status)
{
    long asked = seconds_asked(request, status);

    if (status == 401 || status == 403) { /* a stale token is refused even for a public model */
        client->drop_token = client->authorization && !client->token_refused;
        return client->drop_token;
    }
    client->rate_limited |= status == 429;
    client->asked_seconds = asked > client->asked_seconds ? asked : client->asked_seconds;
    return status == 408 || status == 429 || status >= 500;
}

static void explain_status(const struct client *client, long status, struct error *err)
{
    const char *repository = client->source->repository, *host = client->host;

    if (status == 401 || status == 403) {
        error_set(
            err, ERR_IO,
            "%s refused (HTTP %ld). Check the name. If the model is gated or private, ask for "
            "access at huggingface.co/%s and %s. If this network blocks it, set HF_ENDPOINT to "
            "a mirror, or copy the model's folder here and give its path",
            host, status, repository,
            client->authorization ? "check that your token may read it" : "set HF_TOKEN");
    } else if (status == 404) {
        error_set(err, ERR_IO,
                  "%s does not have it (HTTP 404). Check the name and the revision at "
                  "huggingface.co/%s, or copy the model's folder here and give its path",
                  host, repository);
    } else {
        error_set(err, ERR_IO, "%s answered HTTP %ld. %s", host, status,
                  status == 429 ? "Try again later, or set HF_TOKEN for a higher rate limit"
                                : "Try again later, or set HF_ENDPOINT to a mirror");
    }
}

enum client_outcome client_outcome(struct client *client, CURL *request, CURLcode code,
                                   struct error *err)
{
    const char *advice = "Check the network, https_proxy and HF_ENDPOINT, or copy the model's "
                         "folder here and give its path";
    enum client_outcome outcome = CLIENT_FAILED;
    long status = 0;

    switch (code) {
    case CURLE_OK:
        return CLIENT_DONE;
    case CURLE_HTTP_RETURNED_ERROR:
        curl_easy_getinfo(request, CURLINFO_RESPONSE_CODE, &status);
        explain_status(client, status, err);
        return note_status(client, request, status) ? CLIENT_BROKEN : CLIENT_FAILED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        advice = "Behind a proxy that inspects TLS, set CURL_CA_BUNDLE to its certificate";
        break;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
        advice = "Check the network and try again: what has arrived is kept";
        outcome = CLIENT_BROKEN;
        break;
    default:
        break;
    }
    error_set(err, ERR_IO, "%s: %s. %s", client->host, curl_easy_strerror(code), advice);
    return outcome;
}

bool client_back_off(struct client *client, int failures, struct error *err)
{
    long seconds = client->asked_seconds;
    bool drop_token = client->drop_token, limited = client->rate_limited;

    client->asked_seconds = 0;
    client->drop_token = client->rate_limited = false;
    client->token_refused |= drop_token;
    if (drop_token)
        return true;
    if (client->patience == CLIENT_BRIEF || failures >= (limited ? MOST_LIMITED_TRIES : MOST_TRIES))
        return false;
    if (seconds > LONGEST_WAIT_SECONDS)
        return fail_within(err, "asked to wait %ld s", seconds);
    if (limited && seconds == 0)
        seconds = failures < 4 ? 1L << (failures - 1) : 8;
    if (seconds > 0)
        log_info("%s is busy or limits the rate of requests; waiting %ld s", client->host, seconds);

    long milliseconds = seconds > 0 ? 1000 * seconds : 50L << (2 * failures - 2); /* 50, 200, 800 */
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    return true;
}

/* A reply of the hub's API. */
struct page {
    struct buffer body;
    struct buffer next; /* the query that asks for the next page, with its "?" */
};

static void page_cleanup(struct page *page)
{
    buffer_cleanup(&page->body);
    buffer_cleanup(&page->next);
}

static size_t take_body(char *bytes, size_t one, size_t size, void *context)
{
    struct buffer *body = context;

    buffer_add(body, (struct str){bytes, one * size});
    return body->failed || body->length > REPLY_LIMIT ? 0 : size;
}

/* Of `Link: <URL?QUERY>; rel="next"` only the query is kept, so the token stays with our host. */
static void read_next_page(CURL *request, struct buffer *next)
{
    struct curl_header *link;

    buffer_clear(next);
    for (size_t i = 0; !curl_easy_header(request, "Link", i, CURLH_HEADER, -1, &link); i++) {
        const char *end = strstr(link->value, ">; rel=\"next\""), *query = end;

        while (end && query > link->value && *query != '?' && *query != '<')
            query--;
        if (end && *query == '?' && next->length == 0)
            buffer_add(next, (struct str){query, (size_t)(end - query)});
    }
}

static enum client_outcome get_page(struct client *client, const char *url, struct page *page,
                                    struct error *err)
{
    CURL *request = client_request(client, url, err);

    if (!request)
        return CLIENT_FAILED;
    buffer_clear(&page->body);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(request, CURLOPT_WRITEDATA, &page->body);

    enum client_outcome outcome = client_outcome(client, request, curl_easy_perform(request), err);
    read_next_page(request, &page->next);
    curl_easy_cleanup(request);
    return outcome;
}

static json_t *get_json(struct client *client, const char *url, struct page *page,
                        struct error *err)
{
    enum client_outcome outcome;
    int failures = 0;

    if (!url)
        return NULL;
    do
        outcome = get_page(client, url, page, err);
    while (outcome == CLIENT_BROKEN && client_back_off(client, ++failures, err));
    if (!buffer_check(&page->body, err) || !buffer_check(&page->next, err) ||
        outcome != CLIENT_DONE)
        return NULL;

    json_t *reply = json_parse(buffer_str(&page->body), "the reply", ERR_IO, err);
    if (!reply && err->kind == ERR_IO)
        error_set(err, ERR_IO, "%s did not answer as the hub does. Check HF_ENDPOINT and any proxy",
                  client->host);
    return reply;
}

const char *client_commit(struct client *client, const char *revision, struct arena *arena,
                          struct error *err)
{
    CLEANUP(buffer) struct buffer url = {0};
    CLEANUP(page) struct page page = {0};

    buffer_printf(&url, "%s/api/models/%s/revision/", client->endpoint, client->source->repository);
    for (const char *c = revision; *c; c++)
        buffer_add(&url, *c == '/' ? STR("%2F") : (struct str){c, 1});

    CLEANUP(json)
    json_t *reply = get_json(client, buffer_check(&url, err) ? url.data : NULL, &page, err);
    if (!reply)
        return NULL;

    struct str commit = json_str(json_object_get(reply, "sha"));
    if (!hub_is_hex(commit.data, COMMIT_LENGTH))
        return fail(err, ERR_IO, "%s named no commit for %s", client->host, revision);
    return arena_str(arena, commit, err);
}

static bool add_files(struct listing *out, const json_t *items, struct arena *arena,
                      struct error *err)
{
    const json_t *item;
    size_t i;

    json_array_foreach (items, i, item) {
        const json_t *large = json_object_get(item, "lfs");
        struct str path = json_str(json_object_get(item, "path"));
        json_int_t size = json_integer_value(json_object_get(item, "size"));

        if (!str_is(json_str(json_object_get(item, "type")), "file") ||
            !hub_is_safe_path(path.data) || size < 0)
            continue;

        struct listed file = {
            arena_str(arena, path, err),
            (uint64_t)size,
            arena_str(arena, json_str(json_object_get(json_is_object(large) ? large : item, "oid")),
                      err),
        };
        if (!file.path || !file.hash || !listing_add(out, file, arena, err))
            return false;
    }
    return true;
}

bool client_list(struct client *client, const char *commit, struct listing *out,
                 struct arena *arena, struct error *err)
{
    CLEANUP(page) struct page page = {0};

    buffer_add(&page.next, STR("?recursive=true"));
    if (!buffer_check(&page.next, err))
        return false;
    for (int pages = 0; page.next.length > 0 && pages < MOST_PAGES; pages++) {
        const char *url = hub_path(arena, err, "%s/api/models/%s/tree/%s%s", client->endpoint,
                                   client->source->repository, commit, page.next.data);
        CLEANUP(json) json_t *items = get_json(client, url, &page, err);

        if (!items || !add_files(out, items, arena, err))
            return false;
    }
    return page.next.length == 0 || fail(err, ERR_MODEL, "it has too many files to list");
}

const char *client_file_url(const struct client *client, const char *commit, const char *path,
                            struct arena *arena, struct error *err)
{
    return hub_path(arena, err, "%s/%s/resolve/%s/%s", client->endpoint, client->source->repository,
                    commit, path);
}
