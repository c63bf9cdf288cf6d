/* Private to api/: what the readers of a request's parts share. */
#pragma once

#include "api/jev.h"

struct reader {
    struct arena *arena;
    struct fault *fault;
    struct error *err;
};

/* Each records a fault at a place and gives false. A field fault is a breach of the schema, named
 * by one of Pydantic's error types, as hosted Jev's are. */
bool reader_reject_field(struct reader *r, struct place at, const char *type, const char *text);
bool reader_reject_text(struct reader *r, struct place at, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool reader_reject_usage(struct reader *r, struct place at, const char *text);

/* Passes on what a `struct fields` for the object at that place found. */
bool reader_accept_fields(struct reader *r, struct place at, const struct fields *f);

/* These reject an absent value too. */
bool reader_expect_object(struct reader *r, struct place at, const json_t *json);
bool reader_expect_array(struct reader *r, struct place at, const json_t *json);

bool reader_content(struct reader *r, struct place at, const json_t *json, struct content *out);
bool reader_optional_content(struct reader *r, struct place at, const json_t *json,
                             struct content *out);
bool reader_questions(struct reader *r, const json_t *json, struct request *out);
