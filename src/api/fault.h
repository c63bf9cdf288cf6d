/* What is wrong with a request, in the terms of Jev's error bodies. A `struct error` beside it has
 * the message for people, which names the place; only HTTP needs the rest. */
#pragma once

#include "base/buffer.h"

/* The three shapes of a body's `detail`. */
enum fault_shape {
    FAULT_TYPED, /* {"error_type": TYPE, "message": MESSAGE} */
    FAULT_TEXT,  /* TEXT */
    FAULT_FIELD, /* [{"type": TYPE, "loc": PLACE, "msg": TEXT}] */
};

/* One step into a request: a key, or an index where the key is zeroed. */
struct place_step {
    struct str key;
    size_t index;
    bool is_tag; /* a question's type, which `loc` lists and messages leave out */
};

/* The way from the body to a field. Its keys borrow from the request's JSON. */
struct place {
    struct place_step steps[6];
    size_t depth;
};

struct fault {
    enum fault_shape shape;
    const char *type;
    struct place place;
    char text[384]; /* without the place; hosted Jev's wording where clients may match it */
};

struct place place_key(struct place parent, struct str key);
struct place place_index(struct place parent, size_t index);
struct place place_tag(struct place parent, const char *tag);

/* Such as "questions.mood.criteria[2]". */
struct place_text {
    char text[320];
};

struct place_text place_text(const struct place *place);

/* Appends an error body: Jev's `detail`, and beside it the `error` that OpenRouter's clients
 * need. */
void fault_write(struct buffer *out, const struct fault *fault, unsigned status,
                 const struct error *err);
