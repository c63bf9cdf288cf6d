/* The words of a state, and its pairs of neighbouring words, as inputs to a fit. Both are called
 * terms, and are known only by a short hash. Files depend on the recipe, so it must not change. */
#pragma once

#include "base/json.h"

#include <stdint.h>

enum { MAX_FIELD_DEPTH = 4, MAX_TEXT_FIELDS = 16, MAX_TERMS = 16384, TERM_BITS = 20 };

/* All the strings under these keys, through any lists. With no key, those of the whole state. */
struct text_field {
    const char *path[MAX_FIELD_DEPTH];
    size_t depth;
};

/* A fit's vocabulary, with its weights. */
struct words {
    const struct text_field *fields;
    size_t field_count;
    const uint32_t *terms; /* [count]: words_term() of each, ascending */
    const float *rarities; /* [count] */
    size_t count;
    double unknown_rarity; /* of a term that is not listed */
    const float *weights;  /* [options, count], or NULL */
};

/* Gives every term of a field, in order and with repeats. A hash depends on the field's path. */
void words_scan(const struct text_field *field, const json_t *state,
                void (*visit)(void *context, uint64_t hash, bool is_pair), void *context);

static inline uint32_t words_term(uint64_t hash)
{
    return (uint32_t)(hash >> (64 - TERM_BITS));
}

/* Gives the input of each listed term that a field has: its rarity, scaled so that all the field's
 * terms have a length of 1. Unlisted ones count in that, so a foreign text has small inputs. */
void words_read(const struct words *words, const json_t *state,
                void (*visit)(void *context, size_t index, float input), void *context);

struct word_count {
    size_t distinct, unknown;
};

/* Of single words, in all the fields. Those that `disowned` marks, if it is given, are unknown too.
 */
struct word_count words_count(const struct words *words, const bool *disowned, const json_t *state);

/* Sets [options] logits. */
void words_weigh(double *logits, const struct words *words, size_t options, const json_t *state);
