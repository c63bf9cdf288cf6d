#version 450
#extension GL_GOOGLE_include_directive : require
// The operations in which one thread gives one value of y. Each has its own use for `size`.

#define ARGUMENTS uint kind, rows, columns, size, f; float constant;
#include "common.glsl"
#include "activation.glsl"

// enum elementwise, in vulkan/backend.c.
const uint COPY = 0, ADD = 1, GATE = 2, SCALE = 3, GATE_HEADS = 4, SOFT_CAP = 5, GATHER = 6,
           MEAN = 7, CONVOLVE = 8;

layout(local_size_x = 128) in;

const uint Y = 0, A = 1, B = 2, C = 3, ROWS = 4;
layout(binding = Y) writeonly buffer Ys { float y[]; };
layout(binding = A) readonly buffer As { float a[]; };
layout(binding = B) readonly buffer Bs { float b[]; };
layout(binding = C) readonly buffer Cs { float c[]; };
layout(binding = ROWS) readonly buffer Rows { uint row_of[]; };

float mean(uint column)
{
    float sum = 0;

    for (uint row = 0; row < size; row++)
        sum += a[AT(A, row, column)];
    return sum / max(size, 1);
}

// b has the taps and c the bias. row_of[] leads to the token before, in the span or its parent.
float convolve(uint row, uint column)
{
    float sum = HAS(C) ? c[AT(C, 0, column)] : 0;

    for (uint tap = size; tap > 0 && row != NONE; tap--, row = row_of[row])
        sum += b[AT(B, tap - 1, column)] * a[AT(A, row, column)];
    return activate(sum, f);
}

float value_at(uint row, uint column)
{
    if (kind == MEAN)
        return mean(column);
    if (kind == CONVOLVE)
        return convolve(row, column);

    float x = a[AT(A, kind == GATHER ? row_of[row] : row, column)];

    switch (kind) {
    case ADD:
        return x + b[AT(B, row, column)];
    case GATE:
        return activate(x, f) * b[AT(B, row, column)];
    case SCALE:
        return x * constant;
    case GATE_HEADS:
        return x * sigmoid(b[AT(B, row, column / size)]);
    case SOFT_CAP:
        return constant * (2 * sigmoid(2 * x / constant) - 1);
    }
    return x;
}

void main()
{
    uint index = group_index() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    uint row = index / columns, column = index % columns;

    if (row < rows)
        y[AT(Y, row, column)] = value_at(row, column);
}
