/* What makes integers keep their answers. Rounding errs in proportion to the largest value of a
 * row, so both sides of a product are first made as even as can be, in ways that cancel out:
 *
 *     centre    x - m, where m is the usual input; W m joins the bias
 *     balance   a channel that is loud in x and quiet in W is scaled down in x and up in W
 *     rotate    random signs and a Hadamard transform spread what outliers remain (narrow.c)
 *
 * What is usual comes from the input_stats of the linear's inputs in one rehearsed pass. It is
 * fixed when the weights are prepared, so a row's result still depends on that row alone. */
#pragma once

#include "ops/ops.h"

/* Zeroed, it has seen nothing. Rows count in inverse proportion to their energy, as each is
 * rounded by its own size. */
struct input_stats {
    size_t rows;
    double weight;
    struct moments {
        double sum, squares;
    } channels[]; /* [inputs] */
};

void input_stats_add(struct input_stats *input_stats, struct mat x);

/* A row is padded with zeros to a multiple of MIN_ROTATION, and rotated in blocks of one length.
 * The last block ends with the row, so it may take in some of the one before. */
enum { MIN_ROTATION = 32, MAX_ROTATION = 512 };
struct rotation_blocks {
    size_t padded, length, count;
};

struct rotation_blocks rotation_blocks_of(size_t inputs);

static inline size_t rotation_block_start(struct rotation_blocks blocks, size_t block)
{
    return block + 1 < blocks.count ? block * blocks.length : blocks.padded - blocks.length;
}

/* Before its rotation, a block of x becomes x * scales + shifts, and of W, W * weight_scales. */
struct balance {
    float *scales, *shifts, *weight_scales; /* [blocks.count][blocks.length] */
    float *bias;                            /* [outputs] */
};

/* The bytes of a linear's balance, a multiple of 64, and its parts within them. */
size_t balance_size(const struct linear *w);
struct balance balance_at(const struct linear *w, const void *bytes);

/* From w->input_stats, which may be NULL, and w's weights. */
bool balance_fit(const struct linear *w, void *bytes, struct error *err);
