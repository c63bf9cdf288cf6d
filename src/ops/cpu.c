#include "ops/cpu.h"

const struct backend cpu_backend = {
    .linear = cpu_linear,
    .gated_linear = cpu_gated_linear,
    .normalize = cpu_normalize,
    .gate = cpu_gate,
    .add = cpu_add,
    .scale = cpu_scale,
    .gate_heads = cpu_gate_heads,
    .soft_cap = cpu_soft_cap,
    .look_up = cpu_look_up,
    .gather = cpu_gather,
    .mean_rows = cpu_mean_rows,
    .rotary_angles = cpu_rotary_angles,
    .rotate = cpu_rotate,
    .convolve = cpu_convolve,
    .attend = cpu_attend,
    .delta_rule = cpu_delta_rule,
    .fetch = cpu_fetch,
};
