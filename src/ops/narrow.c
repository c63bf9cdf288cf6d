#include "ops/narrow.h"

#include "base/numbers.h"
#include "ops/balance.h"

#include <math.h>

enum { LINE_WORDS = 16 };

/* Two rows of at most this length have a product below 2^31 (Cauchy-Schwarz), and so has every
 * partial sum. What is left up to sqrt(2^31) = 46,340 covers the rounding of 460,000 values. */
static const float INT16_NORM = 46000;

/* Winograd's identity adds a value of each side in 16 bits. Activations have the outliers. */
static const float CROSSED_PEAKS[] = {[OPERAND_ACTIVATIONS] = 21844, [OPERAND_WEIGHTS] = 10922};

/* As INT16_NORM, for the 16 values of a short sum. Rounding adds at most 2 to a length, and 162 *
 * 202 is below 2^15. Multiples of 4, so that a row of one outlier, which rotates to equal values,
 * is exact. */
static const float RUN_NORMS[] = {[OPERAND_ACTIVATIONS] = 160, [OPERAND_WEIGHTS] = 200};

/* The CPU saturates a sum of two products. Rounded, a pair is at most 128, and 255 * 128 fits. */
static const float PAIR_PEAK = 127.9f;

size_t narrowed_words(enum precision precision, size_t inputs)
{
    switch (precision) {
    case PRECISION_INT16:
        return round_up(inputs, MIN_ROTATION) / 2;
    case PRECISION_INT8:
        return round_up(inputs, MIN_ROTATION) / 4;
    default:
        return inputs;
    }
}

size_t linear_words(const struct linear *w)
{
    size_t words = narrowed_words(w->precision, w->inputs);

    return words + (w->in_runs ? (words - 1) / INT16_RUN_WORDS : 0);
}

size_t narrowed_stride(enum precision precision, size_t inputs)
{
    size_t words = narrowed_words(precision, round_up(inputs, MIN_ROTATION));

    words += divide_up(words, precision == PRECISION_INT8 ? RUN_WORDS : INT16_RUN_WORDS);
    return (divide_up(words, LINE_WORDS) | 1) * LINE_WORDS; /* odd, as in pass.c */
}

static float scale_for(float step)
{
    return step > 1e-30f ? 1 / step : 0;
}

/* Gives the larger, or NaN if `a` is, so that a damaged row stays visible. */
static float larger_step(float a, float b)
{
    return b > a ? b : a;
}

static float int16_step(const struct kernels *k, enum operand side, struct extent extent)
{
    float peak = k->cross_sum ? CROSSED_PEAKS[side] : INT16_MAX;

    return larger_step(sqrtf(extent.squares) / INT16_NORM, extent.peak / peak);
}

static void write_int16(const struct kernels *k, int16_t *out, const float *x, size_t n, float step)
{
    k->to_int16(out, x, n, scale_for(step));
    while (n % MIN_ROTATION != 0)
        out[n++] = 0;
    if (k->cross_sum)
        memcpy(out + n, &(uint32_t){-k->cross_sum(out, n)}, sizeof(uint32_t));
}

/* With runs, the activations' step makes up for the bits that the sums lose. */
static float narrow_int16(const struct kernels *k, enum operand side, int16_t *out, const float *x,
                          size_t n, bool in_runs)
{
    size_t run = in_runs ? (size_t)2 * INT16_RUN_WORDS : n;
    float step = 0;

    for (size_t i = 0; i < n && !isnan(step); i += run)
        step = larger_step(int16_step(k, side, k->measure(x + i, min_size(run, n - i))), step);
    for (size_t i = 0; i < n; i += run, out += run + 2)
        write_int16(k, out, x + i, min_size(run, n - i), step);
    return in_runs && side == OPERAND_ACTIVATIONS ? step * (1 << INT16_RUN_SHIFT) : step;
}

/* Writes the row, padded, as balance.h describes it. The two sides' product stays as it was. */
static void even_out(const struct kernels *k, const struct linear *w, enum operand side, float *y,
                     const float *x)
{
    struct balance b = balance_at(w, w->balance);
    struct rotation_blocks blocks = rotation_blocks_of(w->inputs);
    size_t whole = w->inputs & -blocks.length; /* values in blocks that are read straight from x */

    memmove(y + whole, x + whole, (w->inputs - whole) * sizeof *y);
    memset(y + w->inputs, 0, (blocks.padded - w->inputs) * sizeof *y);
    for (size_t block = 0, i = 0; block < blocks.count; block++, i += blocks.length) {
        float *to = y + rotation_block_start(blocks, block);
        const float *from = i < whole ? x + i : to;

        if (side == OPERAND_WEIGHTS)
            k->hadamard(to, from, b.weight_scales + i, NULL, blocks.length);
        else
            k->hadamard(to, from, b.scales + i, b.shifts + i, blocks.length);
    }
}

static float int8_step(const struct kernels *k, enum operand side, const float *x, size_t n)
{
    struct extent extent = k->measure(x, n);
    float step = isnan(extent.squares) ? NAN : extent.peak / INT8_MAX;

    if (k->int8_form != INT8_SHORT_SUMS)
        return step;
    extent = k->measure_runs(x, n);
    step = larger_step(step, sqrtf(extent.squares) / RUN_NORMS[side]);
    return side == OPERAND_ACTIVATIONS ? larger_step(step, extent.peak / PAIR_PEAK) : step;
}

/* -INT8_OFFSET times each of a run's two sums, modulo 2^16. Bytes are added four at a time, made
 * unsigned by a shift that vanishes under that modulus. */
static uint32_t run_starts(const int8_t *run)
{
    const uint64_t signs = 0x8080808080808080u, low_bytes = 0x00ff00ff00ff00ffu;
    uint64_t sums = 0;

    for (size_t i = 0; i < RUN_WORDS * 4; i += sizeof sums) {
        uint64_t bytes;

        memcpy(&bytes, run + i, sizeof bytes);
        bytes ^= signs;
        sums += (bytes & low_bytes) + (bytes >> 8 & low_bytes);
    }
    sums += sums >> 32;
    return (uint32_t)((-(sums & 0xffff) * INT8_OFFSET & 0xffff) |
                      -(sums & 0xffff0000) * INT8_OFFSET);
}

static float narrow_int8(const struct kernels *k, enum operand side, int8_t *out, const float *x,
                         size_t n)
{
    bool offset = side == OPERAND_WEIGHTS && k->int8_form != INT8_SIGNED;
    uint32_t *starts = (uint32_t *)(out + n);
    float step = int8_step(k, side, x, n);
    int32_t sum = k->to_int8(out, x, n, scale_for(step), offset ? INT8_OFFSET : 0);

    if (side == OPERAND_ACTIVATIONS && k->int8_form == INT8_LONG_SUMS)
        starts[0] = -(uint32_t)sum * INT8_OFFSET;
    if (side == OPERAND_ACTIVATIONS && k->int8_form == INT8_SHORT_SUMS)
        for (size_t i = 0; i < n; i += RUN_WORDS * 4)
            *starts++ = run_starts(out + i);
    return step;
}

float narrow(const struct kernels *k, const struct linear *w, enum operand side, void *out,
             const float *x, float *spare)
{
    size_t n = w->inputs;

    if (w->balance) {
        even_out(k, w, side, spare, x);
        x = spare;
        n = round_up(n, MIN_ROTATION);
    }
    switch (w->precision) {
    case PRECISION_INT16:
        return narrow_int16(k, side, out, x, n, w->in_runs);
    case PRECISION_INT8:
        return narrow_int8(k, side, out, x, n);
    default:
        memcpy(out, x, n * sizeof *x);
        return 1;
    }
}

void narrow_columns(const struct kernels *k, enum precision precision, enum operand side,
                    void *panel, struct mat x)
{
    size_t width = k->panel_width, rows = round_up(x.rows, MIN_ROTATION);
    struct extent extents[MAX_PANEL_WIDTH];
    float steps[MAX_PANEL_WIDTH], scales[MAX_PANEL_WIDTH];

    k->copy_columns(panel, x, extents);
    if (precision == PRECISION_F32)
        return;
    memset((float *)panel + x.rows * width, 0, (rows - x.rows) * width * sizeof(float));
    for (size_t c = 0; c < width; c++) {
        steps[c] = int16_step(k, side, extents[c]);
        scales[c] = scale_for(steps[c]);
    }
    k->columns_to_int16(panel, rows, scales);
    memcpy((float *)panel_steps(panel, rows / 2, width), steps, width * sizeof *steps);
}
