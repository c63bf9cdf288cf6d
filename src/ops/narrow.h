/* How a row of f32 becomes a run of words in each precision. Both sides of a product go the same
 * way, and a row is scaled by itself alone. */
#pragma once

#include "ops/internal.h"

enum operand { OPERAND_ACTIVATIONS, OPERAND_WEIGHTS };

size_t narrowed_words(enum precision precision, size_t inputs);

/* Words in a linear's row, with the starting sums between runs but not the last. */
size_t linear_words(const struct linear *w);

/* Words from one narrowed row to the next, with room for its starting sums. */
size_t narrowed_stride(enum precision precision, size_t inputs);

/* Narrows a row of `w`, or of its input, and gives what one unit is worth. `spare` has room for
 * narrowed_stride(PRECISION_F32, w->inputs) floats, and may be x. */
float narrow(const struct kernels *k, const struct linear *w, enum operand side, void *out,
             const float *x, float *spare);

/* Makes a panel, in f32 or int16, of at most a panel's width of columns. It needs the room of an
 * f32 panel of narrowed_stride(PRECISION_F32, x.rows) words. */
void narrow_columns(const struct kernels *k, enum precision precision, enum operand side,
                    void *panel, struct mat x);
