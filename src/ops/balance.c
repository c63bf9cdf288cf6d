#include "ops/balance.h"

#include "base/numbers.h"
#include "base/random.h"

#include <math.h>

/* A input_stats is believed as if this many rows of even noise around zero had been seen too. */
static const double PRIOR_ROWS = 8;

/* No channel is taken to have less than this share of the mean energy. */
static const double QUIETEST = 1e-3;

void input_stats_add(struct input_stats *input_stats, struct mat x)
{
    for (size_t r = 0; r < x.rows; r++) {
        const float *row = mat_row(x, r);
        double weight = 1 / dot(row, row, x.cols);

        if (!isnormal(weight))
            continue;
        input_stats->rows++;
        input_stats->weight += weight;
        for (size_t c = 0; c < x.cols; c++) {
            input_stats->channels[c].sum += weight * row[c];
            input_stats->channels[c].squares += weight * row[c] * row[c];
        }
    }
}

struct rotation_blocks rotation_blocks_of(size_t inputs)
{
    size_t padded = round_up(inputs, MIN_ROTATION), length = MAX_ROTATION;

    while (length > padded)
        length /= 2;
    return (struct rotation_blocks){padded, length,
                                    (padded + length - 1) >> __builtin_ctzl(length)};
}

size_t balance_size(const struct linear *w)
{
    struct rotation_blocks blocks = rotation_blocks_of(w->inputs);

    return round_up((3 * blocks.count * blocks.length + w->outputs) * sizeof(float), 64);
}

struct balance balance_at(const struct linear *w, const void *bytes)
{
    struct rotation_blocks blocks = rotation_blocks_of(w->inputs);
    size_t n = blocks.count * blocks.length;
    float *values = (float *)bytes;

    return (struct balance){values, values + n, values + 2 * n, values + 3 * n};
}

/* Divides energies by their mean, and draws them towards 1 as far as they are not trusted. */
static void make_relative(float *energies, size_t n, double trust)
{
    double mean = 0;

    for (size_t c = 0; c < n; c++)
        mean += energies[c] / (double)n;
    for (size_t c = 0; c < n; c++)
        energies[c] =
            isnormal(mean) ? (float)fmax(trust * energies[c] / mean + 1 - trust, QUIETEST) : 1;
}

static void summarise_inputs(const struct input_stats *input_stats, size_t n, float *centre,
                             float *energies)
{
    double rows = input_stats ? (double)input_stats->rows : 0, trust = rows / (rows + PRIOR_ROWS);

    for (size_t c = 0; input_stats && input_stats->rows > 0 && c < n; c++) {
        double mean = input_stats->channels[c].sum / input_stats->weight, m = trust * mean;

        centre[c] = (float)m;
        energies[c] =
            (float)(input_stats->channels[c].squares / input_stats->weight - 2 * m * mean + m * m);
    }
    make_relative(energies, n, trust);
}

static void summarise_weights(const struct linear *w, const float *centre, float *bias,
                              float *restrict energies, float *restrict row)
{
    for (size_t r = 0; r < w->outputs; r++) {
        w->source.decode(w->source.context, r, row);
        bias[r] = (float)((w->bias ? w->bias[r] : 0) + dot(row, centre, w->inputs));
        for (size_t c = 0; c < w->inputs; c++)
            energies[c] += row[c] * row[c];
    }
    make_relative(energies, w->inputs, 1);
}

bool balance_fit(const struct linear *w, void *bytes, struct error *err)
{
    size_t n = w->inputs;
    CLEANUP(mem) float *centre = mem_alloc(4 * n, sizeof *centre, err);
    struct balance b = balance_at(w, bytes);
    struct rotation_blocks blocks = rotation_blocks_of(n);
    uint64_t seed = 1;

    if (!centre)
        return false;

    float *input_energies = centre + n, *weight_energies = centre + 2 * n, *row = centre + 3 * n;

    summarise_inputs(w->input_stats, n, centre, input_energies);
    summarise_weights(w, centre, b.bias, weight_energies, row);
    for (size_t i = 0; i < blocks.count * blocks.length; i++) {
        size_t block = i / blocks.length,
               c = rotation_block_start(blocks, block) + i % blocks.length;
        bool is_channel = c >= block * blocks.length && c < n; /* not yet rotated, nor padding */
        float sign = (random_below(&seed, 2) ? 1.0f : -1.0f) / sqrtf((float)blocks.length);
        float loudness = is_channel ? powf(input_energies[c] / weight_energies[c], 0.25f) : 1;

        b.scales[i] = sign / loudness;
        b.shifts[i] = is_channel ? -centre[c] * b.scales[i] : 0;
        b.weight_scales[i] = sign * loudness;
    }
    return true;
}
