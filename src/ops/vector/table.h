/* The kernels, written once for all instruction sets. A file in x86/ or arm/ defines these, then
 * includes this one and writes `const struct kernels k = {VECTOR_KERNELS, .name = ...}`.
 *
 *     LANES, TILE_ROWS, TILE_VECTORS     the vector, and the register tile of a product
 *     fused(a, b, c)                     a * b + c, rounded once
 *     larger(a, b), nearest(x)           the maximum; rounding to integers
 *     square_root(x)                     correctly rounded
 *     exchange(v, d)                     lane i gets lane i ^ d, for a power of two d
 *     pick(v, indices)                   lane i gets lane indices[i]
 *     store_int16(), store_int8()        the low bits of each lane
 *     SQUARE, transpose_square()         of SQUARE x SQUARE words
 *     dot_int16(sum, x, w), dot_int8()   sum + the products within each word
 *     INT8_FORM                          as in kernels.h
 *
 * and it may define SHORT_INT8_SUMS or CROSSED_INT16, for short_sums.h or crossed.h.
 */
#pragma once

#include "ops/vector/attention.h"
#include "ops/vector/backward.h"
#include "ops/vector/narrowing.h"
#include "ops/vector/products.h"
#include "ops/vector/recurrent.h"
#include "ops/vector/rows.h"

#define VECTOR_KERNELS                                                                          \
    .lanes = LANES, .panel_width = PANEL_WIDTH, .int8_form = INT8_FORM,                         \
    .multiply = {multiply_f32, multiply_int16, multiply_int8}, .weighted_sum = weighted_sum,    \
    .transpose = transpose, .measure = measure, .measure_runs = measure_runs,                   \
    .to_int16 = to_int16, .to_int8 = to_int8, .hadamard = hadamard, .normalize = normalize_row, \
    .gate = gate_row, .add = add_row, .rotate = rotate_head, .log_sum_exp = log_sum_exp_row,    \
    .rows_to_int16 = rows_to_int16, .columns_to_pairs = columns_to_pairs,                       \
    .add_by_bucket = add_by_bucket, .hide_rows = hide_rows, .exp_columns = exp_columns,         \
    .divide_columns = divide_columns, .copy_columns = copy_columns,                             \
    .columns_to_int16 = columns_to_int16, .activate = activate_row,                             \
    .activate_backward = activate_backward, .normalize_backward = normalize_backward,           \
    .softmax_backward = softmax_backward, .dropout = dropout, .adamw = adamw,                   \
    .convolve = convolve, .delta_step = delta_step
