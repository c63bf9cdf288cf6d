/* Rotary positions, and the ways of stretching them over a longer context. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { DECODER_MAX_HEAD = 512 };

struct decoder_rotation {
    size_t pairs; /* at the start of each head; the rest is not turned */
    double base;
    float gain; /* of the turned values */
    float frequencies[DECODER_MAX_HEAD / 2];
};

/* Pair i turns by base^(-i / pairs) / slowdown for each token. */
struct decoder_rotation decoder_rotation_of(size_t pairs, double base, double slowdown);

/* Slows a pair by `factor` if it turns less than `few_turns` times within the context that the
 * model was first trained on, not at all above `many_turns`, and in part between them. */
struct stretch {
    double factor, context, few_turns, many_turns;
};

/* Between them, by the number of turns. */
void decoder_rotation_llama3(struct decoder_rotation *r, struct stretch s);

/* Between them, by the pair's index; `truncate` widens that range to whole pairs. */
void decoder_rotation_yarn(struct decoder_rotation *r, struct stretch s, bool truncate);

/* The gain that goes with YaRN. `weight` is 1 in its paper (Peng et al. 2023). */
double decoder_rotation_yarn_gain(double factor, double weight);
