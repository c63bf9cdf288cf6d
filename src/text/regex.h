/* The regular expressions of tokenizer.json, which are written for Oniguruma, on PCRE2. */
#pragma once

#include "base/fields.h"
#include "base/mem.h"

/* Immutable. Refuses a pattern that can match nothing at all. */
struct regex *regex_create(struct str pattern, bool literal, struct error *err);

/* From a step's "pattern": {"String": …} or {"Regex": …}. */
struct regex *regex_read(struct fields *step);

void regex_destroy(struct regex *regex);
DEFINE_CLEANUP(regex)

/* One thread's room for searching. Starts as {0}. */
struct regex_scratch {
    struct pcre2_real_match_data_8 *data;
};

void regex_scratch_cleanup(struct regex_scratch *searcher);

struct regex_match {
    size_t start, end; /* both are the text's length if nothing matched */
};

/* The first match from `from` on, in valid UTF-8. */
bool regex_find(const struct regex *regex, struct regex_scratch *searcher, struct str text,
                size_t from, struct regex_match *out, struct error *err);
