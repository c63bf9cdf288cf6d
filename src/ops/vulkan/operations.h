/* Each operation as dispatches of the kernels in shaders/. */
#pragma once

#include "ops/vulkan/recorder.h"

extern const struct backend vulkan_backend;

void vulkan_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                   enum activation f, bool accumulate);
void vulkan_attend(struct pass *p, struct mat y, const struct batch *batch,
                   const struct attention *a);
void vulkan_delta_rule(struct pass *p, struct mat y, const struct batch *batch,
                       const struct delta_rule *d);

/* One row of the host's, or absent for NULL. */
static inline struct operand vector_operand(struct pass *p, const float *values, size_t count)
{
    return recorder_operand(p, mat_of((float *)values, 1, count));
}
