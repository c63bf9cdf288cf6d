/* Weights in the kernels' layout (see kernels.h). */
#pragma once

#include "ops/ops.h"

/* Raise it with any change to the bytes of a panel, so that cached ones are prepared again. */
enum { LAYOUT_VERSION = 1 };

/* The bytes of all a linear's panels, a multiple of 64. */
size_t linear_size(const struct engine *engine, const struct linear *w);

/* Decodes w->source into `panels`, on the caller's thread. */
bool linear_prepare(const struct engine *engine, const struct linear *w, void *panels,
                    struct error *err);

/* For linear.c: one panel, prepared at the start of `scratch`. */
struct kernels;
size_t streaming_scratch_size(const struct kernels *kernels, size_t inputs);
const void *panel_stream(const struct engine *engine, const struct linear *w, size_t panel,
                         void *scratch);
