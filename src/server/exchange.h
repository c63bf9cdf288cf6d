/* One HTTP request and its response, free of libmicrohttpd. It belongs to one thread at a time. */
#pragma once

#include "api/fault.h"
#include "server/state.h"

enum http_status {
    STATUS_OK = 200,
    STATUS_NO_CONTENT = 204,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_SLOW_UPLOAD = 408,
    STATUS_TOO_LARGE = 413,
    STATUS_BAD_ENCODING = 415,
    STATUS_UNPROCESSABLE = 422,
    STATUS_CLIENT_GONE = 499, /* as nginx logs it */
    STATUS_INTERNAL = 500,
    STATUS_BAD_GATEWAY = 502,
    STATUS_UNAVAILABLE = 503,
    STATUS_DEADLINE = 504,
    STATUS_OVERLOADED = 529,
};

enum body_encoding { ENCODING_NONE, ENCODING_GZIP, ENCODING_ZSTD };

enum request_stage {
    STAGE_UPLOAD,
    STAGE_PARSE,
    STAGE_TOKENIZE,
    STAGE_QUEUE,
    STAGE_COMPUTE,
    STAGE_COUNT
};

/* The request's line and the headers that matter. An absent header is NULL. */
struct http_head {
    const char *method, *path;
    const char *host, *origin, *authorization, *content_type, *content_encoding, *content_length;
    const char *preflight_headers, *fetch_site;
    const char *limit; /* from the query */
};

struct http_exchange;

/* A row of the table in routes.c. */
struct http_route {
    const char *method;
    const char *paths[6]; /* its own, which labels its metrics, then other gateways' */
    void (*answer)(struct http_exchange *x);
    bool is_public;    /* needs no key */
    enum scope scope;  /* that the key must have, otherwise */
    bool needs_store;  /* gives 404 without one */
    bool needs_models; /* gives 503 until they are loaded */
    bool blocks;       /* reads a body and may wait, so runs on a request thread */
    bool is_probe;     /* is answered however full the daemon is, and not logged */
    bool is_page;      /* gets the headers that restrict a browser */
};

struct http_exchange {
    struct server *server;
    struct service *service;
    int socket;
    char id[40];
    struct host_text client;
    struct http_head head;
    const struct http_route *route; /* NULL for an unknown path */
    bool shares_with_origin;

    enum body_encoding encoding;
    struct buffer body;
    size_t held, most_held; /* bytes counted in server->buffered */

    enum http_status status; /* 0 until there is a response */
    const char *content_type, *error_type;
    struct buffer reply;

    /* For the log and the metrics. */
    double start, seconds[STAGE_COUNT];
    char model[96];
    size_t questions, states, failed_states, tokens, reviews;
    struct buffer state; /* only with log_states */
};

/* Makes what is in x->reply the response. */
void exchange_reply(struct http_exchange *x, enum http_status status, const char *content_type);

/* These make an error the response, and give false. A NULL type gives Jev's plain `detail`. */
bool exchange_refuse(struct http_exchange *x, enum http_status status, const char *type,
                     const char *format, ...) PRINTF_LIKE(4, 5);
bool exchange_refuse_as(struct http_exchange *x, enum http_status status, const struct fault *fault,
                        const struct error *err);
bool exchange_fail(struct http_exchange *x, const struct fault *fault, const struct error *err);

/* The same for an error from the store, where a failure of the database is a 503. */
bool exchange_fail_store(struct http_exchange *x, const struct error *err);

/* For one state of a batch: appends to x->reply the body that exchange_fail() would send. */
void exchange_fail_state(struct http_exchange *x, size_t index, const struct fault *fault,
                         const struct error *err);

/* Counts memory against max_buffered_bytes, or refuses the request and may free its body. */
bool exchange_hold(struct http_exchange *x, size_t bytes);

/* Frees the body, and from here on holds only `bytes`. */
void exchange_drop_body(struct http_exchange *x, size_t bytes);

/* The response's body: x->reply, or a fixed one if that ran out of memory. */
struct str exchange_body(const struct http_exchange *x);

bool exchange_client_gone(const struct http_exchange *x);

/* Writes the request's line in the log, once it has a status. */
void exchange_log(const struct http_exchange *x, double seconds);

void exchange_cleanup(struct http_exchange *x);
