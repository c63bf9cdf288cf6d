#include "ops/panels.h"

#include "base/numbers.h"
#include "ops/narrow.h"

static size_t one_panel_size(const struct engine *engine, const struct linear *w)
{
    return panel_bytes(narrowed_words(w->precision, w->inputs), engine->kernels->panel_width);
}

size_t linear_size(const struct engine *engine, const struct linear *w)
{
    return divide_up(w->outputs, engine->kernels->panel_width) * one_panel_size(engine, w);
}

/* A decoded row, and a panel's rows before they are interleaved. */
static size_t scratch_size(const struct kernels *k, size_t inputs)
{
    return (1 + k->panel_width) * narrowed_stride(PRECISION_F32, inputs) * 4;
}

static void prepare_panel(const struct engine *engine, const struct linear *w, size_t panel,
                          void *out, float *scratch)
{
    const struct kernels *k = engine->kernels;
    size_t width = k->panel_width, words = narrowed_words(w->precision, w->inputs);
    size_t stride = narrowed_stride(w->precision, w->inputs);
    float *decoded = scratch, *rows = scratch + narrowed_stride(PRECISION_F32, w->inputs);
    float *steps = (float *)panel_steps(out, words, width);
    int32_t *starts = (int32_t *)panel_starts(out, words, width);

    for (size_t r = 0; r < width; r++) {
        if (panel * width + r < w->outputs)
            w->source.decode(w->source.context, panel * width + r, decoded);
        else
            memset(decoded, 0, w->inputs * sizeof *decoded);

        struct narrowed row = narrow(engine, w->precision, SIDE_WEIGHTS, rows + r * stride, decoded,
                                     w->inputs, decoded);
        steps[r] = row.step;
        starts[r] = row.start;
    }
    k->transpose(out, width, rows, stride, width, words);
}

bool linear_prepare(const struct engine *engine, const struct linear *w, void *panels,
                    struct error *err)
{
    CLEANUP(mem) float *scratch = mem_alloc(scratch_size(engine->kernels, w->inputs), 1, err);
    size_t size = one_panel_size(engine, w);

    if (!scratch)
        return false;
    for (size_t i = 0; i * engine->kernels->panel_width < w->outputs; i++)
        prepare_panel(engine, w, i, (char *)panels + i * size, scratch);
    return true;
}

size_t streaming_scratch_size(const struct kernels *kernels, size_t inputs)
{
    size_t widest = narrowed_stride(PRECISION_F32, inputs);

    return panel_bytes(widest, kernels->panel_width) + scratch_size(kernels, inputs);
}

const void *panel_stream(const struct engine *engine, const struct linear *w, size_t panel,
                         void *scratch)
{
    prepare_panel(engine, w, panel, scratch,
                  (float *)((char *)scratch + one_panel_size(engine, w)));
    return scratch;
}
