#version 450
#extension GL_GOOGLE_include_directive : require
// Turns each row of a product's input into f16, padded with zeros. The row is first scaled by the
// power of two that brings its peak near 2^14: T5's activations would overflow, and small ones would
// lose their digits. If the row has room for twice its `words`, what rounding took off follows.

#define ARGUMENTS uint columns, words;
#include "common.glsl"
#define COMBINE(a, b) max(a, b)
#include "reduce.glsl"

const uint HALVES = 0, STEPS = 1, X = 2;
layout(binding = HALVES) writeonly buffer Halves { uint halves[]; };
layout(binding = STEPS) writeonly buffer Steps { float steps[]; }; // what undoes each row's scale
layout(binding = X) readonly buffer Xs { float x[]; };

// Some drivers' packHalf2x16() truncates, so this rounds to 11 bits first (Veltkamp's splitting).
vec2 round_to_half(vec2 value)
{
    precise vec2 spread = value * 8193, rounded = spread - (spread - value);

    return rounded;
}

void main()
{
    uint row = group_index(), thread = gl_LocalInvocationIndex;
    float peak = 0;

    for (uint i = thread; i < columns; i += THREADS)
        peak = max(peak, abs(x[AT(X, row, i)]));

    int exponent = clamp((floatBitsToInt(reduce(peak)) >> 23) - 127 - 14, -64, 113);
    float scale = intBitsToFloat((127 - exponent) << 23);

    for (uint i = thread; i < places[HALVES].y; i += THREADS) {
        uint column = i % words * 2;
        vec2 pair = scale * vec2(column < columns ? x[AT(X, row, column)] : 0,
                                 column + 1 < columns ? x[AT(X, row, column + 1)] : 0);

        halves[AT(HALVES, row, i)] = packHalf2x16(round_to_half(i < words ? pair : pair - round_to_half(pair)));
    }
    if (thread == 0)
        steps[AT(STEPS, 0, row)] = intBitsToFloat((127 + exponent) << 23);
}
