/* The ways to put questions to another server. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/mem.h"
#include "family/wording.h"
#include "remote/call.h"

/* The settings that shape a request. */
struct phrasing {
    const char *model;        /* or NULL */
    const json_t *extra_body; /* or NULL */
    struct wordings wordings;
    size_t top_logprobs;
    bool both_orders;
    bool to_umpire; /* hosted Jev would refuse a request that has x_umpire */
};

/* One call's questions, and their answers so far. */
struct protocol_call {
    const struct phrasing *phrasing;
    const struct content *state;
    const struct question *questions;
    size_t count;
    struct remote_answer *answers; /* zeroed at first */
    const struct remote_call *call;
    size_t input_tokens;
    bool from_umpire;
    struct post *posts;    /* for the protocol's own use */
    struct buffer *served; /* if set, takes what the server says of its model */
};

/* `write` and `read` are those of struct posts, with a protocol_call as their context. */
struct protocol {
    const char *path; /* after /v1 */
    int version;      /* part of the identity; a changed prompt is a new wording instead */
    size_t max_options;
    bool (*plan)(struct protocol_call *x, size_t *post_count, struct arena *arena,
                 struct error *err);
    bool (*write)(void *x, size_t index, struct buffer *body, struct error *err);
    bool (*read)(void *x, size_t index, const json_t *reply, struct error *err);
};

extern const struct protocol protocol_openai, protocol_systemone;

/* Appends a request's closing brace, after the keys of `extra_body` that are not null. */
void protocol_close_body(const struct protocol_call *x, struct buffer *body);

/* Notes a reply's model, and the token count that its `usage` has under `tokens_key`. */
void protocol_note_reply(struct protocol_call *x, const json_t *reply, const char *tokens_key);
