#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Upper bounds. Only the pages that a pass touches cost memory. */
struct pass_limits {
    size_t tokens;           /* rows in one pass */
    size_t floats_per_token; /* the columns of all pass_mat()s with a row per token, summed */
    size_t other_floats;     /* the sizes of all other pass_mat()s, summed */
    size_t widest_input;     /* of any linear */
    size_t head_size;        /* the largest */
    size_t position_buckets; /* of disentangled attention, or 0 */
    size_t position_heads;   /* likewise */
    size_t delta_key_size;   /* of a head of the delta rule, or 0 */
    bool training;           /* with room for ops/backward.h */
    const char *cpu_only;    /* what the net has that no GPU can run, such as "experts"; or NULL */
};
