#include "learn/regression.h"

#include "base/numbers.h"
#include "learn/lanes.h"
#include "learn/minimise.h"

#include <math.h>

/* Rows are taken four at a time, so that each weight is loaded once for all of them. */
enum { BLOCK = 4 };

/* The prior's standard deviation for the logarithm of a scale. */
static const double SCALE_SPREAD = 1.5;

/* The fit stops when the mean loss would fall by less than this. */
static const double TOLERANCE = 1e-5;

struct row_block {
    size_t rows[BLOCK], count; /* the last row is repeated to fill it */
    const lanes *inputs[BLOCK];
    float z[BLOCK][MAX_OPTIONS + 1]; /* whole lanes, with zeros after the options */
};

struct regression_task {
    const struct regression *r;
    size_t fold;
    double smoothing;
};

/* Where a sparse column's weights start. After the last column come the scales. */
static size_t column_at(const struct regression *r, size_t column)
{
    return r->options * r->width + column * round_up(r->options, LANES);
}

size_t regression_size(const struct regression *r)
{
    return column_at(r, r->sparse.columns) + LANES;
}

double regression_sparse_weight(const struct regression *r, const float *parameters, size_t column,
                                size_t option)
{
    return parameters[column_at(r, column) + option];
}

/* A scale affects every row, so its parameter is rescaled for the loss to curve as in a weight. */
static double scale_unit(const struct regression *r)
{
    return 3 / sqrt((double)r->rows + 9);
}

static double log_scale(const struct regression *r, const float *parameters, size_t source)
{
    return parameters[column_at(r, r->sparse.columns) + source] * scale_unit(r);
}

double regression_scale(const struct regression *r, const float *parameters, size_t source)
{
    return exp(log_scale(r, parameters, source)) / (double)r->source_count;
}

/* Takes the next rows from `*next` on that are inside the fold, or those that are not. */
static bool next_block(struct row_block *b, const struct regression *r, size_t fold, bool inside,
                       size_t *next)
{
    for (b->count = 0; b->count < BLOCK && *next < r->rows; ++*next)
        if ((r->folds[*next] == fold) == inside)
            b->rows[b->count++] = *next;
    for (size_t i = b->count; i > 0 && i < BLOCK; i++)
        b->rows[i] = b->rows[i - 1];
    return b->count > 0;
}

static const lanes *inputs_of(const struct regression *r, size_t row, const float *weights)
{
    const float *best = r->inputs + (r->bags ? r->bags[row] : row) * r->stride;
    double highest = -INFINITY;

    if (!r->bags)
        return (const lanes *)best;
    for (size_t i = r->bags[row]; i < r->bags[row + 1]; i++) {
        const float *x = r->inputs + i * r->stride;
        double lead = dot(weights + r->width, x, r->width) - dot(weights, x, r->width);

        best = lead > highest ? x : best;
        highest = fmax(highest, lead);
    }
    return (const lanes *)best;
}

static void weigh_inputs(struct row_block *b, const struct regression *r, const float *weights)
{
    for (size_t i = 0; i < BLOCK; i++)
        b->inputs[i] = inputs_of(r, b->rows[i], weights);

    const lanes *x0 = b->inputs[0], *x1 = b->inputs[1], *x2 = b->inputs[2], *x3 = b->inputs[3];
    for (size_t k = 0; k < r->options; k++) {
        const lanes *w = (const lanes *)(weights + k * r->width);
        lanes z0 = {0}, z1 = {0}, z2 = {0}, z3 = {0};

        for (size_t j = 0; j < r->width / LANES; j++) {
            z0 += w[j] * x0[j];
            z1 += w[j] * x1[j];
            z2 += w[j] * x2[j];
            z3 += w[j] * x3[j];
        }
        b->z[0][k] += lanes_sum(z0);
        b->z[1][k] += lanes_sum(z1);
        b->z[2][k] += lanes_sum(z2);
        b->z[3][k] += lanes_sum(z3);
    }
}

static void weigh_sparse(float *z, const struct regression *r, size_t row, const float *parameters)
{
    for (size_t i = r->sparse.starts[row]; i < r->sparse.starts[row + 1]; i++) {
        const float *w = parameters + column_at(r, r->sparse.each[i].column);

        for (size_t k = 0; k < r->options; k += LANES)
            *(lanes *)(z + k) += r->sparse.each[i].value * *(const lanes *)(w + k);
    }
}

static void backward_sparse(float *gradient, const struct regression *r, size_t row, const float *z)
{
    for (size_t i = r->sparse.starts[row]; i < r->sparse.starts[row + 1]; i++) {
        float *g = gradient + column_at(r, r->sparse.each[i].column);

        for (size_t k = 0; k < r->options; k += LANES)
            *(lanes *)(g + k) += r->sparse.each[i].value * *(const lanes *)(z + k);
    }
}

static void forward(struct row_block *b, const struct regression *r, const float *parameters)
{
    for (size_t i = 0; i < BLOCK; i++)
        memset(b->z[i], 0, round_up(r->options, LANES) * sizeof(float));
    for (size_t s = 0; s < r->source_count; s++) {
        float scale = (float)regression_scale(r, parameters, s);

        for (size_t i = 0; i < BLOCK; i++)
            for (size_t k = 0; k < r->options; k++)
                b->z[i][k] += scale * r->sources[s][b->rows[i] * r->options + k];
    }
    if (r->width > 0)
        weigh_inputs(b, r, parameters);
    for (size_t i = 0; r->sparse.columns > 0 && i < b->count; i++)
        weigh_sparse(b->z[i], r, b->rows[i], parameters);
}

/* Gives a row's cross-entropy, and turns its logits into their gradient. */
static double cross_entropy(float *z, size_t options, size_t label, double smoothing, double weight)
{
    double each = smoothing / (double)options, sum = 0, loss = 0;
    float top = z[0];

    for (size_t k = 1; k < options; k++)
        top = z[k] > top ? z[k] : top;
    loss += (1 - smoothing) * (top - z[label]);
    for (size_t k = 0; k < options; k++) {
        loss += each * (top - z[k]);
        sum += z[k] = expf(z[k] - top);
    }
    for (size_t k = 0; k < options; k++)
        z[k] = (float)(weight * (z[k] / sum - each));
    z[label] -= (float)(weight * (1 - smoothing));
    return weight * (loss + log(sum));
}

/* b->z holds the gradient of the logits. */
static void backward(float *gradient, const struct row_block *b, const struct regression *r)
{
    const lanes *x0 = b->inputs[0], *x1 = b->inputs[1], *x2 = b->inputs[2], *x3 = b->inputs[3];

    for (size_t k = 0; k < r->options; k++) {
        lanes *g = (lanes *)(gradient + k * r->width);
        float d0 = b->z[0][k], d1 = b->z[1][k], d2 = b->z[2][k], d3 = b->z[3][k];

        for (size_t j = 0; j < r->width / LANES; j++)
            g[j] += (d0 * x0[j] + d1 * x1[j]) + (d2 * x2[j] + d3 * x3[j]);
    }
}

/* What `penalty` pulls towards zero. An input's weights for the options are `step` apart. */
static float penalised(const struct regression *r, const float *weight, size_t option, size_t step)
{
    if (!r->is_ordered || option >= r->options)
        return *weight;

    float below = option > 0 ? *(weight - step) : *weight;
    float above = option + 1 < r->options ? *(weight + step) : *weight;
    return *weight - (below + above) / 2;
}

static double penalise(float *gradient, const struct regression *r, const float *parameters)
{
    double cost = 0;

    for (size_t k = 0; k < r->options; k++) {
        for (size_t j = 0, at = k * r->width; j < r->width; j++, at++) {
            gradient[at] = j < r->tuned_from
                               ? r->penalties[j] * parameters[at]
                               : r->penalty * penalised(r, parameters + at, k, r->width);
            cost += gradient[at] * parameters[at] / 2;
        }
    }
    for (size_t column = 0; column < r->sparse.columns; column++) {
        for (size_t k = 0, at = column_at(r, column); at < column_at(r, column + 1); k++, at++) {
            gradient[at] = r->penalty * penalised(r, parameters + at, k, 1);
            cost += gradient[at] * parameters[at] / 2;
        }
    }
    for (size_t s = 0; s < r->source_count; s++)
        cost += pow(log_scale(r, parameters, s) / SCALE_SPREAD, 2) / 2;
    return cost;
}

static double evaluate(void *context, const float *parameters, float *gradient)
{
    const struct regression_task *f = context;
    const struct regression *r = f->r;
    double loss = penalise(gradient, r, parameters), by_scale[MAX_VIEWS] = {0};
    struct row_block b;

    for (size_t next = 0; next_block(&b, r, f->fold, false, &next);) {
        forward(&b, r, parameters);
        for (size_t i = 0; i < b.count; i++) {
            loss += cross_entropy(b.z[i], r->options, r->labels[b.rows[i]], f->smoothing,
                                  r->row_weights[b.rows[i]]);
            if (r->sparse.columns > 0)
                backward_sparse(gradient, r, b.rows[i], b.z[i]);
            for (size_t s = 0; s < r->source_count; s++)
                for (size_t k = 0; k < r->options; k++)
                    by_scale[s] += b.z[i][k] * r->sources[s][b.rows[i] * r->options + k];
        }
        for (size_t i = b.count; i < BLOCK; i++)
            memset(b.z[i], 0, sizeof b.z[i]);
        if (r->width > 0)
            backward(gradient, &b, r);
    }

    float *of_scales =
        memset(gradient + column_at(r, r->sparse.columns), 0, LANES * sizeof *gradient);
    for (size_t s = 0; s < r->source_count; s++)
        of_scales[s] = (float)((by_scale[s] * regression_scale(r, parameters, s) +
                                log_scale(r, parameters, s) / (SCALE_SPREAD * SCALE_SPREAD)) *
                               scale_unit(r));
    return loss;
}

bool regression_fit(const struct regression *r, size_t fold, float *parameters, struct error *err)
{
    /* As if one label in all were drawn at random, so that few rows never give certainty. */
    struct regression_task task = {r, fold, .smoothing = 1 / ((double)r->rows + 1)};
    struct objective objective = {regression_size(r), evaluate, &task, TOLERANCE * (double)r->rows};

    return minimise(&objective, parameters, err);
}

void regression_predict(const struct regression *r, size_t fold, const float *parameters,
                        float *logits)
{
    struct row_block b;

    for (size_t next = 0; next_block(&b, r, fold, true, &next);) {
        forward(&b, r, parameters);
        for (size_t i = 0; i < b.count; i++)
            memcpy(logits + b.rows[i] * r->options, b.z[i], r->options * sizeof *logits);
    }
}
