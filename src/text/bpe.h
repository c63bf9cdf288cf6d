/* Byte-pair encoding: a word's characters, merged pair by pair in the order of rank. */
#pragma once

#include "text/tokens.h"
#include "text/vocabulary.h"

struct bpe_options {
    int32_t unknown;    /* -1: a character outside the vocabulary is left out */
    bool fuse_unknown;  /* a run of them is one token */
    bool byte_fallback; /* they become <0xNN> tokens instead */
    bool whole_words;   /* a word that is a piece is taken as it is */
};

/* The vocabulary is complete, and outlives the result. */
struct bpe *bpe_create(const struct vocabulary *vocabulary, struct bpe_options options,
                       struct error *err);
void bpe_destroy(struct bpe *bpe);
DEFINE_CLEANUP(bpe)

/* Adds the next merge in rank. The second form takes "left right". */
bool bpe_add_merge(struct bpe *bpe, struct str left, struct str right, struct error *err);
bool bpe_add_merge_line(struct bpe *bpe, struct str line, struct error *err);

/* SentencePiece lists no merges: any two pieces that spell a third merge, ranked by its score. */
bool bpe_add_merges_by_score(struct bpe *bpe, struct error *err);

/* Whether the token is the <0xNN> of a byte that continues a character. */
bool bpe_is_continuation_byte(const struct bpe *bpe, int32_t id);

/* One thread's room. Starts as {0}. */
struct bpe_scratch {
    struct symbol *symbols;
    uint64_t *heap;
    size_t symbol_capacity, heap_capacity, heap_count;
};

void bpe_scratch_cleanup(struct bpe_scratch *room);

bool bpe_encode(const struct bpe *bpe, struct bpe_scratch *room, struct str word,
                struct tokens *out, struct error *err);
