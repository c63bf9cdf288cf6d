/* The one table of inner loops. plain.c fills it in C, and is the tests' oracle; vector/ fills it
 * again for each instruction set in x86/ and arm/.
 *
 * A product's operands are runs of 32-bit words, a word being one f32, two int16 or four int8.
 * A panel holds `panel_width` rows of a weight matrix, interleaved word by word so that one load
 * serves many outputs: [words][panel_width], then a starting sum and a step for each row. */
#pragma once

#include "ops/ops.h"
#include "ops/trained_tensor.h"

enum { MAX_PANEL_WIDTH = 64 };

/* x86 multiplies unsigned bytes by signed ones. There, INT8_OFFSET is added to the weights, and the
 * words of each row of x are followed by starting sums that take it out again. */
enum int8_form {
    INT8_SIGNED,
    INT8_LONG_SUMS, /* one start */
    /* Without VNNI, each half of a word is summed in 16 bits over RUN_WORDS words before it is
     * widened, which saves a third of the instructions. Each run has a word of two starts. */
    INT8_SHORT_SUMS,
};
enum { INT8_OFFSET = 128, RUN_WORDS = 8 };

/* An int16 row may be cut into runs, each followed by its own starting sum. Only a run's sum must
 * then fit in 32 bits, so values are rounded more finely. Each sum loses INT16_RUN_SHIFT bits as it
 * joins the total, which is less than rounding lost, and leaves room for 1,024 runs. */
enum { INT16_RUN_WORDS = 64, INT16_RUN_SHIFT = 10 };

/* y = a result, y += it, or y *= it. */
enum update { UPDATE_REPLACE, UPDATE_ADD, UPDATE_MULTIPLY };

/* The result is f(x . panel + bias). */
struct product {
    struct mat y;   /* at most panel_width columns */
    size_t skipped; /* the panel's rows before that of y's first column */
    const void *x;
    size_t x_stride, words; /* both in words */
    bool in_runs;           /* int16's; `words` then counts the starting sums between them */
    const float *x_steps;   /* what one unit of each row is worth; NULL for f32 */
    const void *panel;
    const void *next_panel; /* to prefetch; or NULL */
    const float *bias;      /* or NULL */
    enum activation f;
    enum update update;
};

static inline size_t panel_bytes(size_t words, size_t width)
{
    return (words + 2) * width * 4;
}

static inline const float *panel_steps(const void *panel, size_t words, size_t width)
{
    return (const float *)panel + (words + 1) * width;
}

/* y[r] (+)= the sum over i of a[r * a_stride + i * a_step] * b[i]. Attention keeps a query in each
 * column of b and y, so keys and values are read where they lie. Whole vectors of columns only. */
struct weighted_sum {
    struct mat y, b;
    const float *a;
    size_t a_stride, a_step;
    bool accumulate; /* in f32 only */
    /* For words of two int16: what a unit is worth in each row and each column of y. Else NULL. */
    const float *a_steps, *b_steps;
};

/* One token of delta_rule.h, on a strip of the state that is DELTA_VECTORS vectors wide. */
enum { DELTA_VECTORS = 4 };

struct delta_step {
    float *y, *state;       /* [values], and [key_size, the strip's width] */
    const float *q, *k, *v; /* [key_size] twice, and [values] */
    size_t key_size, values;
    float decay, rate;
};

struct extent {
    float peak;    /* the largest magnitude */
    float squares; /* summed */
};

/* With g the gradient times `clip`, and the running means brought up to date:
 *
 *     value = value * shrink - rate * mean / (sqrt(variance) * root_scale + epsilon) */
struct adamw_factors {
    float clip, beta1, beta2, epsilon, shrink, rate, root_scale;
};

/* Dropout hashes a value's place by multiplying with each in turn. The last two are MurmurHash3's.
 */
static const uint32_t DROPOUT_MIXERS[] = {0x9e3779b9, 0x85ebca6b, 0xc2b2ae35};

struct kernels {
    const char *name;
    size_t lanes; /* floats in a vector */
    size_t panel_width;
    bool int16_is_faster; /* than f32 */
    enum int8_form int8_form;

    void (*multiply[PRECISION_COUNT])(const struct product *product);
    void (*weighted_sum)(const struct weighted_sum *sum);

    /* out[c][r] = in[r][c], in words. */
    void (*transpose)(void *out, size_t out_stride, const void *in, size_t in_stride, size_t rows,
                      size_t cols);

    struct extent (*measure)(const float *x, size_t n);
    /* Of whole runs: the largest |x[2i] + x[2i + 1]|, and the most squares in a short sum. */
    struct extent (*measure_runs)(const float *x, size_t n);
    void (*to_int16)(int16_t *y, const float *x, size_t n, float scale);
    /* Only where int16 is multiplied by Winograd's identity (vector/crossed.h); else NULL. The sum
     * of the products of each even word and the next. n is a multiple of 4. */
    uint32_t (*cross_sum)(const int16_t *x, size_t n);
    /* Gives the sum of the values before the offset. */
    int32_t (*to_int8)(int8_t *y, const float *x, size_t n, float scale, int offset);
    /* y = H (x * scales + shifts), unnormalised. n is a power of two, at least 32. y may be x, and
     * `shifts` NULL. */
    void (*hadamard)(float *y, const float *x, const float *scales, const float *shifts, size_t n);

    void (*normalize)(float *y, const float *x, size_t n, const struct norm *w);
    void (*gate)(float *y, const float *a, const float *b, size_t n, enum activation f);
    void (*add)(float *y, const float *x, size_t n);
    void (*rotate)(float *x, const float *angles, size_t pairs); /* cosines, then sines */
    float (*log_sum_exp)(const float *x, size_t n);

    /* These two, and weighted sums of their words, are needed only where int16_is_faster. They
     * write whole vectors, also of steps. The second puts rows 2r and 2r + 1 in the words of y's
     * row r; y may be x, and `squares`, if given, bounds each column's sum of them. */
    void (*rows_to_int16)(struct mat y, float *steps, struct mat x);
    void (*columns_to_pairs)(struct mat y, float *steps, struct mat x, const float *squares);

    /* x[r][c] += by_query[b][c] + by_key[r][b], where b = buckets[c - r]. With vectors, the buckets
     * must rise by 0 or 1, and a vector is read from by_key[r][b] on. */
    void (*add_by_bucket)(struct mat x, struct mat by_query, struct mat by_key,
                          const int32_t *buckets);

    /* x[r][c] = -infinity, unless first[c] <= r < end[c]. Neither list may decrease. */
    void (*hide_rows)(struct mat x, const int32_t *first, const int32_t *end);

    /* Each column of x becomes exp(x * scale - its largest), and totals[column] their sum. */
    void (*exp_columns)(struct mat x, float scale, float *totals);

    /* y = each column of y, divided by its total. */
    void (*divide_columns)(struct mat y, const float *totals);

    /* One row. x has a row for each tap, or NULL for one before the text. */
    void (*convolve)(float *y, const float *const *x, struct mat taps, const float *bias,
                     enum activation f);
    void (*delta_step)(const struct delta_step *step);

    /* The rest are for training; see backward.h. */

    /* Makes an f32 panel of x's columns and then zeros, and measures each of the panel's. */
    void (*copy_columns)(float *panel, struct mat x, struct extent *extents);
    /* Turns it into an int16 panel with its starting sums. `rows` is a multiple of 4. */
    void (*columns_to_int16)(void *panel, size_t rows, const float *scales);

    void (*activate)(float *y, const float *x, size_t n, enum activation f);
    void (*activate_backward)(float *d, float *x, size_t n, enum activation f);
    /* x becomes this row's share of the gain's gradient. */
    void (*normalize_backward)(float *d, float *x, size_t n, const struct norm *w);
    /* Turns each column of d from the gradient by weights = softmax(x * scale) into that by x. */
    void (*softmax_backward)(struct mat d, struct mat weights, float scale);
    void (*dropout)(float *y, const float *x, size_t n, float rate, uint32_t key);
    void (*adamw)(const struct trained_tensor *tensor, const struct adamw_factors *factors);
};

extern const struct kernels kernels_plain;
extern const struct kernels kernels_avx2, kernels_avx_vnni, kernels_avx512, kernels_avx512_vnni;
extern const struct kernels kernels_avx512_zen;
extern const struct kernels kernels_neon, kernels_neon_dot;

enum { MAX_KERNEL_LEVELS = 6 };

/* Lists the tables that this CPU can run, from plain C to the fastest, and gives their number. */
size_t kernels_available(const struct kernels *levels[MAX_KERNEL_LEVELS]);
