/* The ways to put questions to another server. */
#pragma once

#include "base/buffer.h"
#include "remote/remote.h"

/* The settings that shape a request. */
struct phrasing {
    const char *model;        /* or NULL */
    const json_t *extra_body; /* or NULL */
    size_t top_logprobs;
    bool both_orders;
    bool to_umpire; /* hosted Jev would refuse a request that has x_umpire */
};

/* One call's questions, and their answers so far. */
struct exchange {
    const struct phrasing *phrasing;
    const struct content *state;
    const struct question *questions;
    size_t count;
    struct remote_answer *answers; /* zeroed at first */
    const struct remote_call *call;
    size_t input_tokens;
    bool from_umpire;
    struct post *posts;    /* the protocol's own notes */
    struct buffer *served; /* if set, takes what the server says of its model */
};

/* `write` and `read` are those of struct posts, with an exchange as their context. */
struct protocol {
    const char *path; /* after /v1 */
    int version;      /* raised whenever a change here moves probabilities */
    size_t max_options;
    bool (*plan)(struct exchange *exchange, size_t *post_count, struct arena *arena,
                 struct error *err);
    bool (*write)(void *exchange, size_t index, struct buffer *body, struct error *err);
    bool (*read)(void *exchange, size_t index, const json_t *reply, struct error *err);
};

extern const struct protocol protocol_openai, protocol_systemone;

/* Appends a request's closing brace, after the keys of `extra_body` that are not null. */
void exchange_close_body(const struct exchange *exchange, struct buffer *body);

/* Notes a reply's model, and the token count that its `usage` has under `tokens_key`. */
void exchange_note_reply(struct exchange *exchange, const json_t *reply, const char *tokens_key);
