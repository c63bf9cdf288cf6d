/* Pieces of text and their ids, found either way. Starts as {0}. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum { MAX_PIECES = 1 << 21, MAX_PIECE_BYTES = 1024 };

struct piece {
    uint32_t offset; /* in the spellings */
    uint16_t length; /* 0 for an id that is not in use */
    bool added : 1;  /* matched whole, before text is split */
    bool extra : 1;  /* only that: the model does not have it */
    bool control : 1;
    float score;
};

struct vocabulary {
    struct piece *pieces; /* by id */
    size_t count, capacity;
    struct buffer spellings;
    int32_t *slots; /* a hash table of ids; -1 is free */
    size_t slot_count, slots_used;
};

/* Gives an id its spelling. A spelling that comes twice is found under its later id. */
bool vocabulary_add(struct vocabulary *v, struct str spelling, size_t id, float score,
                    struct error *err);
void vocabulary_cleanup(struct vocabulary *v);

struct str vocabulary_spelling(const struct vocabulary *v, int32_t id);

/* These give -1 for none. The second finds only what a model may make of plain text. */
int32_t vocabulary_find(const struct vocabulary *v, struct str spelling);
int32_t vocabulary_find_plain(const struct vocabulary *v, struct str spelling);
