/* Added tokens: spellings that are cut out of a text whole, before it is split into words. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct added_token {
    struct str spelling;
    int32_t id;
    bool control;     /* matches only in markup */
    bool lstrip;      /* takes the white space before it */
    bool rstrip;      /* and after it */
    bool single_word; /* does not match inside a word */
};

/* Starts as {0}. Add every token, then sort. */
struct added_set {
    struct added_token *tokens;
    size_t count, capacity;
    struct arena spellings;
    bool opens[2][256]; /* [markup][byte]: whether a token begins with it */
};

bool added_set_add(struct added_set *set, struct added_token token, struct error *err);
void added_set_sort(struct added_set *set);
void added_set_cleanup(struct added_set *set);

struct added_match {
    size_t start, end; /* both are the text's length if there is none */
    int32_t id;        /* and this is -1 */
};

/* The leftmost token from `from` on, and the longest there. */
struct added_match added_set_find(const struct added_set *set, struct str text, size_t from,
                                  bool markup);

/* Whether an added token steers a model, although its file may not call it special: <think> and
 * [INST] do; <table>, [unused0] and a run of spaces do not. */
bool added_looks_like_control(struct str spelling);
