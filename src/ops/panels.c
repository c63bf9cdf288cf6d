#include "ops/panels.h"

#include "base/numbers.h"
#include "ops/balance.h"
#include "ops/narrow.h"

static size_t one_panel_size(const struct kernels *k, const struct linear *w)
{
    return panel_bytes(linear_words(w), k->panel_width);
}

/* Rotating costs little beside a product, but much beside the decoding of a streamed panel. */
static bool is_balanced(const struct linear *w)
{
    return w->precision == PRECISION_INT8 || (w->precision == PRECISION_INT16 && !w->streamed);
}

static size_t panels_offset(const struct linear *w)
{
    return is_balanced(w) ? balance_size(w) : 0;
}

static size_t kept_panels(const struct kernels *k, const struct linear *w)
{
    return w->streamed ? 0 : divide_up(w->outputs, k->panel_width);
}

size_t linear_size(const struct engine *engine, const struct linear *w)
{
    const struct kernels *k = engine->kernels;

    return round_up(panels_offset(w) + kept_panels(k, w) * one_panel_size(k, w), 64);
}

void linear_attach(struct linear *w, const void *bytes)
{
    w->balance = is_balanced(w) ? bytes : NULL;
    w->panels = w->streamed ? NULL : (const char *)bytes + panels_offset(w);
}

/* A decoded row, and a panel's rows before they are interleaved. */
static size_t scratch_size(const struct kernels *k, size_t inputs)
{
    return (1 + k->panel_width) * narrowed_stride(PRECISION_F32, inputs) * 4;
}

static void prepare_panel(const struct kernels *k, const struct linear *w, size_t panel, void *out,
                          float *scratch)
{
    size_t width = k->panel_width, words = linear_words(w);
    size_t stride = narrowed_stride(w->precision, w->inputs);
    float *decoded = scratch, *rows = scratch + narrowed_stride(PRECISION_F32, w->inputs);
    float *steps = (float *)panel_steps(out, words, width);

    for (size_t r = 0; r < width; r++) {
        if (panel * width + r < w->outputs)
            w->source.decode(w->source.context, panel * width + r, decoded);
        else
            memset(decoded, 0, w->inputs * sizeof *decoded);
        steps[r] = narrow(k, w, OPERAND_WEIGHTS, rows + r * stride, decoded, decoded);
    }
    k->transpose(out, width, rows, stride, width, words + 1); /* with the starting sums */
}

bool linear_prepare(const struct engine *engine, const struct linear *w, void *bytes,
                    struct error *err)
{
    const struct kernels *k = engine->kernels;
    CLEANUP(mem) float *scratch = mem_alloc(scratch_size(k, w->inputs), 1, err);
    struct linear ready = *w;

    linear_attach(&ready, bytes);
    if (!scratch || (ready.balance && !balance_fit(w, bytes, err)))
        return false;
    for (size_t i = 0; i < kept_panels(k, w); i++)
        prepare_panel(k, &ready, i, (char *)ready.panels + i * one_panel_size(k, w), scratch);
    return true;
}

size_t streaming_scratch_size(const struct kernels *kernels, size_t inputs)
{
    size_t widest = narrowed_stride(PRECISION_F32, inputs);

    return panel_bytes(widest, kernels->panel_width) + scratch_size(kernels, inputs);
}

const void *panel_stream(const struct kernels *kernels, const struct linear *w, size_t panel,
                         void *scratch)
{
    prepare_panel(kernels, w, panel, scratch,
                  (float *)((char *)scratch + one_panel_size(kernels, w)));
    return scratch;
}
