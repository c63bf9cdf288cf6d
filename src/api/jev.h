/* Jev's JSON, to and from the structs of question.h and answer.h. */
#pragma once

#include "api/answer.h"
#include "base/arena.h"
#include "base/buffer.h"

/* The functions that read borrow from `json`, which must outlive their result. Their errors name
 * the question and the field. */
bool content_read(struct content *out, const json_t *json, struct arena *arena, struct error *err);

/* Reads a `questions` object into request->questions. */
bool questions_read(struct request *request, const json_t *json, struct arena *arena,
                    struct error *err);

/* Checks and reads a state into request->state. */
bool state_read(struct request *request, const json_t *json, struct arena *arena,
                struct error *err);

bool request_read(struct request *request, const json_t *json, struct arena *arena,
                  struct error *err);

/* These append compact JSON. */
void reply_write(struct buffer *out, const struct reply *reply);
void answers_write(struct buffer *out, const struct reply *reply);
void json_write_string(struct buffer *out, struct str text);
void json_write_value(struct buffer *out, const json_t *value); /* spaced as Python does */
