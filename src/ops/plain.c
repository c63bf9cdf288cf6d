/* The kernels in plain C: what each one means, and what runs on a CPU without vectors of ours. */
#include "ops/kernels.h"

#include <math.h>

enum { WIDTH = 16 };

static float activate(float x, enum activation f)
{
    switch (f) {
    case ACT_RELU:
        return x < 0 ? 0 : x;
    case ACT_GELU:
        return 0.5f * x * erfcf(-x * (float)M_SQRT1_2);
    case ACT_GELU_TANH:
        return 0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
    case ACT_SILU:
        return x / (1 + expf(-x));
    case ACT_SIGMOID:
        return 1 / (1 + expf(-x));
    default:
        return x;
    }
}

static void finish_row(const struct product *p, size_t row, const float *sums)
{
    float *y = mat_row(p->y, row);

    for (size_t c = 0; c < p->y.cols; c++) {
        float value = activate(sums[p->skipped + c] + (p->bias ? p->bias[c] : 0), p->f);

        y[c] = p->update == UPDATE_ADD        ? y[c] + value
               : p->update == UPDATE_MULTIPLY ? y[c] * value
                                              : value;
    }
}

/* Sums are unsigned so that they wrap, as a vector's do, if a damaged file overflows them. */
static void finish_integer_row(const struct product *p, size_t row, const uint32_t *sums)
{
    const float *steps = panel_steps(p->panel, p->words, WIDTH);
    float values[WIDTH];

    for (size_t c = 0; c < WIDTH; c++)
        values[c] = (float)(int32_t)sums[c] * (steps[c] * p->x_steps[row]);
    finish_row(p, row, values);
}

static void multiply_f32(const struct product *p)
{
    const float *w = p->panel;

    for (size_t row = 0; row < p->y.rows; row++) {
        const float *x = (const float *)p->x + row * p->x_stride;
        float sums[WIDTH] = {0};

        for (size_t k = 0; k < p->words; k++)
            for (size_t c = 0; c < WIDTH; c++)
                sums[c] += x[k] * w[k * WIDTH + c];
        finish_row(p, row, sums);
    }
}

static void multiply_int16(const struct product *p)
{
    const int16_t *w = p->panel;
    size_t run = p->in_runs ? INT16_RUN_WORDS : p->words;

    for (size_t row = 0; row < p->y.rows; row++) {
        const int16_t *x = (const int16_t *)p->x + row * p->x_stride * 2;
        uint32_t totals[WIDTH] = {0};

        for (size_t first = 0; first < p->words; first += run + 1) {
            uint32_t sums[WIDTH] = {0};

            for (size_t k = first; k < first + run && k < p->words; k++)
                for (size_t c = 0; c < WIDTH; c++)
                    for (size_t i = 0; i < 2; i++)
                        sums[c] += (uint32_t)(x[k * 2 + i] * w[(k * WIDTH + c) * 2 + i]);
            for (size_t c = 0; c < WIDTH; c++)
                totals[c] += (uint32_t)((int32_t)sums[c] >> (p->in_runs ? INT16_RUN_SHIFT : 0));
        }
        finish_integer_row(p, row, totals);
    }
}

static void multiply_int8(const struct product *p)
{
    const int8_t *w = p->panel;

    for (size_t row = 0; row < p->y.rows; row++) {
        const int8_t *x = (const int8_t *)p->x + row * p->x_stride * 4;
        uint32_t sums[WIDTH] = {0};

        for (size_t k = 0; k < p->words; k++)
            for (size_t c = 0; c < WIDTH; c++)
                for (size_t i = 0; i < 4; i++)
                    sums[c] += (uint32_t)(x[k * 4 + i] * w[(k * WIDTH + c) * 4 + i]);
        finish_integer_row(p, row, sums);
    }
}

static void weighted_sum(const struct weighted_sum *b)
{
    for (size_t row = 0; row < b->y.rows; row++) {
        float *y = mat_row(b->y, row);

        if (!b->accumulate)
            memset(y, 0, b->y.cols * sizeof *y);
        for (size_t i = 0; i < b->b.rows; i++) {
            float a = b->a[row * b->a_stride + i * b->a_step];

            for (size_t c = 0; c < b->y.cols; c++)
                y[c] += a * mat_row(b->b, i)[c];
        }
    }
}

static void transpose(void *out, size_t out_stride, const void *in, size_t in_stride, size_t rows,
                      size_t cols)
{
    for (size_t c = 0; c < cols; c++)
        for (size_t r = 0; r < rows; r++)
            memcpy((char *)out + (c * out_stride + r) * 4,
                   (const char *)in + (r * in_stride + c) * 4, 4);
}

static struct extent measure(const float *x, size_t n)
{
    double squares = 0;
    float peak = 0;

    for (size_t i = 0; i < n; i++) {
        peak = fabsf(x[i]) > peak ? fabsf(x[i]) : peak;
        squares += (double)x[i] * x[i];
    }
    return (struct extent){peak, (float)squares};
}

static struct extent measure_runs(const float *x, size_t n)
{
    struct extent most = {0};

    for (const float *run = x; run < x + n; run += RUN_WORDS * 4)
        for (size_t half = 0; half < 4; half += 2) {
            float squares = 0;

            for (size_t i = half; i < RUN_WORDS * 4; i += 4) {
                most.peak = fmaxf(most.peak, fabsf(run[i] + run[i + 1]));
                squares += run[i] * run[i] + run[i + 1] * run[i + 1];
            }
            most.squares = fmaxf(most.squares, squares);
        }
    return most;
}

static void to_int16(int16_t *y, const float *x, size_t n, float scale)
{
    for (size_t i = 0; i < n; i++)
        y[i] = (int16_t)lrintf(x[i] * scale);
}

static int32_t to_int8(int8_t *y, const float *x, size_t n, float scale, int offset)
{
    int32_t sum = 0;

    for (size_t i = 0; i < n; i++) {
        int8_t value = (int8_t)lrintf(x[i] * scale);

        sum += value;
        y[i] = (int8_t)(value + offset);
    }
    return sum;
}

static void hadamard(float *y, const float *x, const float *scales, const float *shifts, size_t n)
{
    for (size_t i = 0; i < n; i++)
        y[i] = x[i] * scales[i] + (shifts ? shifts[i] : 0);
    for (size_t half = 1; half < n; half *= 2)
        for (size_t first = 0; first < n; first += 2 * half)
            for (size_t i = first; i < first + half; i++) {
                float a = y[i], b = y[i + half];

                y[i] = a + b;
                y[i + half] = a - b;
            }
}

struct row_spread {
    double mean, scale;
};

static struct row_spread spread_of(const float *x, size_t n, const struct norm *w)
{
    double mean = 0, variance = 0;

    for (size_t i = 0; i < n && !w->rms; i++)
        mean += x[i] / (double)n;
    for (size_t i = 0; i < n; i++)
        variance += (x[i] - mean) * (x[i] - mean) / (double)n;
    return (struct row_spread){mean, 1 / sqrt(variance + w->epsilon)};
}

static void normalize_row(float *y, const float *x, size_t n, const struct norm *w)
{
    struct row_spread s = spread_of(x, n, w);

    for (size_t i = 0; i < n; i++)
        y[i] = (float)((x[i] - s.mean) * s.scale) * w->gain[i] + (w->bias ? w->bias[i] : 0);
}

static void gate_row(float *y, const float *a, const float *b, size_t n, enum activation f)
{
    for (size_t i = 0; i < n; i++)
        y[i] = activate(a[i], f) * b[i];
}

static void add_row(float *y, const float *x, size_t n)
{
    for (size_t i = 0; i < n; i++)
        y[i] += x[i];
}

static void rotate_head(float *x, const float *angles, size_t pairs)
{
    for (size_t i = 0; i < pairs; i++) {
        float a = x[i], b = x[pairs + i], cosine = angles[i], sine = angles[pairs + i];

        x[i] = a * cosine - b * sine;
        x[pairs + i] = b * cosine + a * sine;
    }
}

static float log_sum_exp_row(const float *x, size_t n)
{
    float top = -INFINITY;
    double total = 0;

    for (size_t i = 0; i < n; i++)
        top = fmaxf(top, x[i]);
    for (size_t i = 0; i < n; i++)
        total += expf(x[i] - top);
    return top + (float)log(total);
}

static void add_by_bucket(struct mat x, struct mat by_query, struct mat by_key,
                          const int32_t *buckets)
{
    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < x.cols; c++) {
            size_t b = (size_t)(buckets - r)[c];

            mat_row(x, r)[c] += mat_row(by_query, b)[c] + mat_row(by_key, r)[b];
        }
}

static void hide_rows(struct mat x, const int32_t *first, const int32_t *end)
{
    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < x.cols; c++)
            if ((int32_t)r < first[c] || (int32_t)r >= end[c])
                mat_row(x, r)[c] = -INFINITY;
}

static void exp_columns(struct mat x, float scale, float *totals)
{
    for (size_t c = 0; c < x.cols; c++) {
        float top = -INFINITY;

        for (size_t r = 0; r < x.rows; r++)
            top = fmaxf(top, mat_row(x, r)[c]);
        totals[c] = 0;
        for (size_t r = 0; r < x.rows; r++)
            totals[c] += mat_row(x, r)[c] = expf((mat_row(x, r)[c] - top) * scale);
    }
}

static void divide_columns(struct mat y, const float *totals)
{
    for (size_t r = 0; r < y.rows; r++)
        for (size_t c = 0; c < y.cols; c++)
            mat_row(y, r)[c] /= totals[c];
}

static void convolve(float *y, const float *const *x, struct mat taps, const float *bias,
                     enum activation f)
{
    for (size_t i = 0; i < taps.cols; i++) {
        float sum = bias ? bias[i] : 0;

        for (size_t t = 0; t < taps.rows; t++)
            sum += x[t] ? mat_row(taps, t)[i] * x[t][i] : 0;
        y[i] = activate(sum, f);
    }
}

static void delta_step(const struct delta_step *s)
{
    size_t stride = DELTA_VECTORS * kernels_plain.lanes;

    for (size_t j = 0; j < s->values; j++) {
        float *column = s->state + j, error = s->v[j];

        for (size_t i = 0; i < s->key_size; i++) {
            column[i * stride] *= s->decay;
            error -= column[i * stride] * s->k[i];
        }
        s->y[j] = 0;
        for (size_t i = 0; i < s->key_size; i++) {
            column[i * stride] += s->rate * error * s->k[i];
            s->y[j] += column[i * stride] * s->q[i];
        }
    }
}

static void copy_columns(float *panel, struct mat x, struct extent *extents)
{
    memset(extents, 0, WIDTH * sizeof *extents);
    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < WIDTH; c++) {
            float value = panel[r * WIDTH + c] = c < x.cols ? mat_row(x, r)[c] : 0;

            extents[c].peak = fabsf(value) > extents[c].peak ? fabsf(value) : extents[c].peak;
            extents[c].squares += value * value;
        }
}

static void columns_to_int16(void *panel, size_t rows, const float *scales)
{
    float *words = panel;

    for (size_t r = 0; r < rows; r += 2)
        for (size_t c = 0; c < WIDTH; c++) {
            int16_t pair[] = {(int16_t)lrintf(words[r * WIDTH + c] * scales[c]),
                              (int16_t)lrintf(words[(r + 1) * WIDTH + c] * scales[c])};

            memcpy(&words[r / 2 * WIDTH + c], pair, sizeof pair);
        }
    memset(words + rows / 2 * WIDTH, 0, WIDTH * sizeof *words);
}

static void activate_row(float *y, const float *x, size_t n, enum activation f)
{
    for (size_t i = 0; i < n; i++)
        y[i] = activate(x[i], f);
}

static double slope(double x, enum activation f)
{
    double s;

    switch (f) {
    case ACT_RELU:
        return x > 0;
    case ACT_GELU:
        return 0.5 * erfc(-x * M_SQRT1_2) + x * exp(-0.5 * x * x) / sqrt(2 * M_PI);
    case ACT_GELU_TANH:
        s = tanh(0.7978845608 * (x + 0.044715 * x * x * x));
        return 0.5 * (1 + s) + 0.5 * x * (1 - s * s) * 0.7978845608 * (1 + 3 * 0.044715 * x * x);
    case ACT_SILU:
        s = 1 / (1 + exp(-x));
        return s + x * s * (1 - s);
    case ACT_SIGMOID:
        s = 1 / (1 + exp(-x));
        return s * (1 - s);
    default:
        return 1;
    }
}

static void activate_backward(float *d, float *x, size_t n, enum activation f)
{
    for (size_t i = 0; i < n; i++) {
        d[i] *= (float)slope(x[i], f);
        x[i] = activate(x[i], f);
    }
}

static void normalize_backward(float *d, float *x, size_t n, const struct norm *w)
{
    struct row_spread s = spread_of(x, n, w);
    double shift = 0, stretch = 0;

    for (size_t i = 0; i < n; i++) {
        shift += (double)d[i] * w->gain[i] / (double)n;
        stretch += (double)d[i] * w->gain[i] * (x[i] - s.mean) * s.scale / (double)n;
    }
    for (size_t i = 0; i < n; i++) {
        double unit = (x[i] - s.mean) * s.scale;

        x[i] = (float)(d[i] * unit);
        d[i] = (float)(((double)d[i] * w->gain[i] - shift - unit * stretch) * s.scale);
    }
}

static void softmax_backward(struct mat d, struct mat weights, float scale)
{
    for (size_t c = 0; c < d.cols; c++) {
        float mean = 0;

        for (size_t r = 0; r < d.rows; r++)
            mean += mat_row(weights, r)[c] * mat_row(d, r)[c];
        for (size_t r = 0; r < d.rows; r++)
            mat_row(d, r)[c] = (mat_row(d, r)[c] - mean) * mat_row(weights, r)[c] * scale;
    }
}

static void dropout(float *y, const float *x, size_t n, float rate, uint32_t key)
{
    for (size_t i = 0; i < n; i++) {
        uint32_t hash = (uint32_t)i * DROPOUT_MIXERS[0] ^ key;

        hash = (hash ^ hash >> 16) * DROPOUT_MIXERS[1];
        hash = (hash ^ hash >> 13) * DROPOUT_MIXERS[2];
        y[i] = hash >= (uint32_t)(rate * 0x1p32) ? x[i] * (1 / (1 - rate)) : 0;
    }
}

static void adamw(const struct trained_tensor *t, const struct adamw_factors *f)
{
    for (size_t i = 0; i < t->count; i++) {
        float g = t->gradient[i] * f->clip;

        t->gradient[i] = 0;
        t->mean[i] = t->mean[i] * f->beta1 + g * (1 - f->beta1);
        t->variance[i] = t->variance[i] * f->beta2 + g * g * (1 - f->beta2);
        t->values[i] = t->values[i] * f->shrink -
                       t->mean[i] * f->rate / (sqrtf(t->variance[i]) * f->root_scale + f->epsilon);
    }
}

const struct kernels kernels_plain = {
    .name = "c",
    .lanes = 4,
    .panel_width = WIDTH,
    .multiply = {multiply_f32, multiply_int16, multiply_int8},
    .weighted_sum = weighted_sum,
    .transpose = transpose,
    .measure = measure,
    .measure_runs = measure_runs,
    .to_int16 = to_int16,
    .to_int8 = to_int8,
    .hadamard = hadamard,
    .normalize = normalize_row,
    .gate = gate_row,
    .add = add_row,
    .rotate = rotate_head,
    .log_sum_exp = log_sum_exp_row,
    .add_by_bucket = add_by_bucket,
    .hide_rows = hide_rows,
    .exp_columns = exp_columns,
    .divide_columns = divide_columns,
    .convolve = convolve,
    .delta_step = delta_step,
    .copy_columns = copy_columns,
    .columns_to_int16 = columns_to_int16,
    .activate = activate_row,
    .activate_backward = activate_backward,
    .normalize_backward = normalize_backward,
    .softmax_backward = softmax_backward,
    .dropout = dropout,
    .adamw = adamw,
};
