/* Jev's JSON, to and from the structs of question.h and answer.h.
 *
 *     CLEANUP(parsed) struct parsed p = {0};
 *     return request_parse(&p, bytes, err) && decide(decider, &p.request, ..., &p.arena, err);
 */
#pragma once

#include "api/answer.h"
#include "api/dumps.h"
#include "api/fault.h"
#include "base/arena.h"
#include "base/fields.h"

enum {
    MAX_CONTENT_DEPTH = 64,
    MAX_JSON_VALUES = 1 << 18, /* as many as the tokens that hosted Jev takes at most */
};

/* The functions that read borrow from `json`, which must outlive their result. Their errors name
 * the question and the field. An absent or null content is read as empty. */
bool content_read(struct content *out, const json_t *json, struct arena *arena, struct error *err);

/* Reads a `questions` object into request->questions. */
bool questions_read(struct request *request, const json_t *json, struct arena *arena,
                    struct error *err);

/* Checks and reads a state into request->state. */
bool state_read(struct request *request, const json_t *json, struct arena *arena,
                struct error *err);

bool request_read(struct request *request, const json_t *json, struct arena *arena,
                  struct error *err);

/* Reads those of min_confidence, yes_above and no_below that an object has. */
struct thresholds thresholds_read(struct fields *f);

/* Reads an enum whose names open with "" for its default, such as long_state_names. */
int request_enum_read(struct fields *f, const char *key, const char *const *names);

/* A request with all that it borrows from. Starts as {0}. */
struct parsed {
    struct request request;
    json_t *json;
    struct arena arena;
    size_t state_count;               /* of a batch */
    const struct str *invalid_states; /* NULL, or for each state its text if that is not JSON */
    struct fault fault;               /* after an ERR_REQUEST */
};

bool request_parse(struct parsed *out, struct str bytes, struct error *err);

/* Parses a request with `states` in place of `state`, and leaves each to
 * request_read_batch_state(), so that one bad state does not fail the others. */
bool request_parse_batch(struct parsed *out, struct str bytes, struct error *err);
bool request_read_batch_state(struct content *out, struct parsed *batch, size_t index,
                              struct error *err);

/* Parses any JSON object into out->json, under a request's limits and with its faults. */
bool object_parse(struct parsed *out, struct str bytes, struct error *err);

void parsed_cleanup(struct parsed *parsed);

/* About how much memory a request would take once parsed, and its reply once written. */
size_t request_footprint(struct str bytes);
size_t reply_footprint(const struct request *request);

/* These append compact JSON. Probabilities, which must be finite, get six decimals and sum to
 * exactly 1; the choice, the score and the confidence follow from them as printed. */
void reply_write(struct buffer *out, const struct reply *reply);
void answers_write(struct buffer *out, const struct reply *reply);
void answer_write(struct buffer *out, const struct answer *answer);
