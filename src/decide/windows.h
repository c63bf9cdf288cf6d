/* A state that does not fit is read in overlapping windows, whose answers are combined into one. */
#pragma once

#include "family/family.h"

/* With less room than this, windows could not overlap by a whole character. */
enum { LEAST_WINDOW = 16 };

/* The stretch of a state that is read, and its division. Equal structs give equal windows. */
struct windows {
    size_t first, length;
    size_t count, overlap;
};

/* Covers a state of `length` tokens with the fewest windows, of even size and at most `room`. */
struct windows windows_cover(size_t length, size_t room);

/* One window of at most `room` tokens: the state's start, or its end. */
struct windows windows_cut(const struct tokenizer *tokenizer, struct window state, size_t room,
                           bool keep_end);

/* A window's edges are drawn in to where characters start. */
struct window windows_at(const struct windows *windows, const struct tokenizer *tokenizer,
                         struct window state, size_t index);

struct combiner {
    const struct question *question;
    enum combine rule;
    size_t windows, added, feature_count;
    float *logits, *features; /* the result, once all the windows are added */
    double *p, best;
};

/* `logits` is the room for the result. */
bool combiner_begin(struct combiner *combiner, const struct question *question, size_t windows,
                    size_t feature_count, float *logits, struct arena *arena, struct error *err);
void combiner_add(struct combiner *combiner, const float *logits, const float *features);

/* Whether it takes one window, and another that is nearly as high could give a distant result. */
bool combiner_can_jump(const struct combiner *combiner);
