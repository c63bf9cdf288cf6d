/* The "normalizer" of a tokenizer.json: steps that rewrite text before it is split. */
#pragma once

#include "text/fragment.h"
#include "text/regex.h"

/* `spec` may be NULL, for no steps. */
struct normalizer *normalizer_create(const json_t *spec, struct error *err);
void normalizer_destroy(struct normalizer *normalizer);
DEFINE_CLEANUP(normalizer)

/* One thread's room. Starts as {0}. */
struct normalizer_scratch {
    struct buffer turns[2]; /* each step reads one and writes the other */
    struct regex_scratch searcher;
};

void normalizer_scratch_cleanup(struct normalizer_scratch *room);

/* Points the fragment at its normal text, which lasts until the room is used again. */
bool normalizer_run(const struct normalizer *normalizer, struct normalizer_scratch *room,
                    struct fragment *fragment, struct error *err);
