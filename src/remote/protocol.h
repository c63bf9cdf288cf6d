/* The ways to put questions to another server. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/mem.h"
#include "family/wording.h"
#include "remote/call.h"

enum server_kind { SERVER_OTHER, SERVER_UMPIRE, SERVER_LAYA, SERVER_OLLAMA };

/* The settings that shape a request. */
struct phrasing {
    const char *model;        /* or NULL */
    const json_t *extra_body; /* or NULL */
    struct wordings wordings;
    size_t top_logprobs;
    bool both_orders;
    enum server_kind server; /* as the reply to the trial question showed */
    struct buffer served;    /* what that reply said of its model */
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
    enum server_kind server; /* that the last reply came from */
    struct post *posts;      /* for the protocol's own use */
    size_t post_count;
    bool model_changed;
    struct buffer *served; /* if set, takes what the server says of its model */
};

/* `write` and `read` are those of struct posts, with a protocol_call as their context. */
struct protocol {
    const char *path; /* after /v1 */
    int version;      /* part of the identity; a changed prompt is a new wording instead */
    size_t max_options;
    bool (*plan)(struct protocol_call *x, struct arena *arena, struct error *err);
    bool (*write)(void *x, size_t index, struct buffer *body, struct error *err);
    bool (*read)(void *x, size_t index, const json_t *reply, struct error *err);
    /* Optional: once all replies are read, puts a second set of requests in `posts`. */
    void (*plan_follow_up)(struct protocol_call *x);
};

extern const struct protocol protocol_openai, protocol_systemone;

/* Appends a request's closing brace, after the keys of `extra_body` that are not null. */
void protocol_close_body(const struct protocol_call *x, struct buffer *body);

/* Notes a reply's model and server. Adds up, and gives, the count that its `usage` has under
 * `tokens_key`. */
size_t protocol_note_reply(struct protocol_call *x, const json_t *reply, const char *tokens_key);
