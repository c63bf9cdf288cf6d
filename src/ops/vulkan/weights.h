/* What stays on the device for as long as a model does. */
#pragma once

#include "ops/vulkan/recorder.h"

struct gpu_linear {
    /* [outputs, inputs], padded. In f16, each row is scaled by the power of two that brings its
     * peak near 2^14, so that no weight overflows and f16's or bf16's digits are all kept. */
    struct operand rows;
    struct operand terms; /* [outputs, 2]: what undoes that scale, and the bias */
};

bool vulkan_send_weights(struct pass *p, struct linear *const *linears, size_t count,
                         struct error *err);
void vulkan_keep(struct pass *p, struct mat constant);
