#include "ops/internal.h"

/* A panel and its rows that fit in any first-level cache, multiplied again and again. */
enum { PANEL_WORDS = 4096, ROWS = 6, REPEATS = 400, ROUNDS = 30 };

struct peak_job {
    const struct kernels *kernels;
    enum precision precision;
    size_t words;
    const float *zeros;
};

static void repeat_product(void *context, size_t item, size_t thread)
{
    const struct peak_job *t = context;
    float y[ROWS * MAX_PANEL_WIDTH];
    struct product product = {
        .y = mat_of(y, ROWS, t->kernels->panel_width),
        .x = t->zeros,
        .x_stride = t->words,
        .words = t->words,
        .x_steps = t->precision == PRECISION_F32 ? NULL : t->zeros,
        .panel = t->zeros,
    };

    (void)item, (void)thread;
    for (size_t i = 0; i < REPEATS; i++)
        t->kernels->multiply[t->precision](&product);
}

double engine_peak(struct engine *engine, enum precision precision)
{
    _Alignas(64) float zeros[PANEL_WORDS + 2 * MAX_PANEL_WIDTH] = {0};
    struct peak_job trial = {engine->kernels, precision, PANEL_WORDS / engine->kernels->panel_width,
                             zeros};
    size_t items = 4 * engine->threads, values_per_word = (size_t)1 << precision;
    double quickest = 1e9;

    for (size_t round = 0; round < ROUNDS; round++) {
        double start = clock_seconds();

        pool_run(engine->pool, items, repeat_product, &trial);

        double seconds = clock_seconds() - start;
        quickest = seconds < quickest ? seconds : quickest;
    }
    return 2.0 * ROWS * PANEL_WORDS * REPEATS * (double)(items * values_per_word) / quickest;
}
