#pragma once

#include <stddef.h>
#include <stdint.h>

/* One sequence among a pass's packed rows. */
struct span {
    size_t first, length;
    size_t position;           /* of its first token: the length of all its ancestors */
    const struct span *parent; /* the prefix that it continues, or NULL */
};

/* The packed sequences of a pass. Spans follow each other without gaps, parents first. */
struct batch {
    const int32_t *tokens; /* [token_count] */
    size_t token_count;
    const struct span *spans;
    size_t span_count;
    const uint32_t *marks; /* the rows that are read, ascending */
    size_t mark_count;
};
