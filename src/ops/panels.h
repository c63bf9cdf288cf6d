/* Weights in the kernels' layout (see kernels.h). */
#pragma once

#include "ops/ops.h"

/* Raise it with any change to what linear_prepare() writes, so that caches are not used. */
enum { LAYOUT_VERSION = 6 };

/* The bytes that a linear keeps, a multiple of 64: its balance, and its panels unless streamed. */
size_t linear_size(const struct engine *engine, const struct linear *w);

/* Writes them, on the caller's thread. */
bool linear_prepare(const struct engine *engine, const struct linear *w, void *bytes,
                    struct error *err);

/* Makes the linear use them. */
void linear_attach(struct linear *w, const void *bytes);

/* For linear.c: one panel, prepared at the start of `scratch`. */
struct kernels;
size_t streaming_scratch_size(const struct kernels *kernels, size_t inputs);
const void *panel_stream(const struct kernels *kernels, const struct linear *w, size_t panel,
                         void *scratch);
