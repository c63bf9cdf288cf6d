/* Ways of scaling a mat in place that only some decoders have. */
#pragma once

#include "ops/pass.h"

void ops_scale(struct pass *p, struct mat x, float factor);

/* Multiplies each head of x by the sigmoid of its column of `gates`, [rows, heads]. */
void ops_gate_heads(struct pass *p, struct mat x, struct mat gates);

/* x = cap * tanh(x / cap) */
void ops_soft_cap(struct pass *p, struct mat x, float cap);
