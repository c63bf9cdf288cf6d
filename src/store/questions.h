/* How the store knows a question or a text again, and reads one back. */
#pragma once

#include "api/question.h"
#include "base/arena.h"

/* 128 bits, in hex. */
struct store_key {
    char hex[33];
};

/* The same for questions that differ only in their id, their x_umpire, or the order of a choice's
 * options. Stores hold these, so the recipe must not change. */
bool store_question_key(struct store_key *out, const struct question *question, struct error *err);

/* A digest of several texts. */
bool store_key_of(struct store_key *out, const struct str *fields, size_t count, struct error *err);

/* The options as the store lists them: its i-th is the question's order[i]. */
void store_option_order(const struct question *question, size_t order[MAX_OPTIONS]);

/* The index of the option with that name, or option_count. */
size_t store_option_named(const struct question *question, struct str name);

/* Parses a column of JSON. */
json_t *store_parse(struct str column, struct error *err);

/* Reads a row of `questions`. The question borrows from the result, which the caller releases. */
json_t *store_read_question(struct question *out, struct str name, struct str definition,
                            struct arena *arena, struct error *err);
