/* The CPU as a back end. Its operations are done when they return. */
#pragma once

#include "ops/backend.h"

extern const struct backend cpu_backend;

void cpu_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                enum activation f, bool accumulate);
void cpu_gated_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                      enum activation f);
void cpu_normalize(struct pass *p, struct mat y, struct mat x, size_t size, const struct norm *w);
void cpu_gate(struct pass *p, struct mat y, struct mat a, struct mat b, enum activation f);
void cpu_add(struct pass *p, struct mat y, struct mat x);
void cpu_scale(struct pass *p, struct mat x, float factor);
void cpu_gate_heads(struct pass *p, struct mat x, struct mat gates);
void cpu_soft_cap(struct pass *p, struct mat x, float cap);
void cpu_look_up(struct pass *p, struct mat y, const struct row_source *table, const int32_t *ids);
void cpu_gather(struct pass *p, struct mat y, struct mat x, const uint32_t *rows);
void cpu_mean_rows(struct pass *p, float *out, struct mat x);
void cpu_rotary_angles(struct pass *p, struct mat angles, const struct batch *batch,
                       const float *frequencies);
void cpu_rotate(struct pass *p, struct mat x, size_t head_size, struct mat angles);
void cpu_convolve(struct pass *p, struct mat y, struct mat x, const struct batch *batch,
                  const struct convolution *w);
void cpu_attend(struct pass *p, struct mat y, const struct batch *batch, const struct attention *a);
void cpu_delta_rule(struct pass *p, struct mat y, const struct batch *batch,
                    const struct delta_rule *d);
void cpu_fetch(struct pass *p, struct mat y, struct mat x);
