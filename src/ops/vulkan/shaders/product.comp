#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// The product on any device. Weights are f16 or f32; inputs and sums are f32.

#include "product.glsl"

layout(local_size_x = 256) in; // each thread has 4 rows by 4 outputs

layout(binding = X) readonly buffer Xs { float x[]; };
layout(binding = W) readonly buffer Ws { uvec2 w[]; };

// 16 inputs at a time. The fifth vector keeps rows in different banks.
shared vec4 x_tile[TILE][5], w_tile[TILE][5];

vec4 load_inputs(uint row, uint first)
{
    vec4 values;

    [[unroll]] for (uint i = 0; i < 4; i++)
        values[i] = row < rows && first + i < inputs ? x[AT(X, row, first + i)] : 0;
    return values;
}

vec4 load_weights(uint row, uint first)
{
    if (is_f32 != 0)
        return uintBitsToFloat(uvec4(w[AT(W, row, first) / 2], w[AT(W, row, first) / 2 + 1]));

    uvec2 halves = w[AT(W, row, first / 2) / 2];

    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}

void main()
{
    uvec2 corner = tile_corner();
    uint thread = gl_LocalInvocationIndex, line = thread / 4, part = thread % 4;
    uint top = thread / 16 * 4, left = thread % 16;
    mat4 sums = mat4(0);

    for (uint first = 0; first < inputs; first += 16) {
        x_tile[line][part] = load_inputs(corner.x + line, first + 4 * part);
        w_tile[line][part] = load_weights(min(corner.y + line, outputs - 1), first + 4 * part);
        barrier();
        for (uint k = 0; k < 4 && corner.x + top < rows; k++) {
            mat4 weights = mat4(w_tile[left][k], w_tile[left + 16][k], w_tile[left + 32][k],
                                w_tile[left + 48][k]);

            [[unroll]] for (uint i = 0; i < 4; i++)
                sums[i] += x_tile[top + i][k] * weights;
        }
        barrier();
    }
    for (uint i = 0; i < 4 && corner.x + top + i < rows; i++)
        for (uint j = 0; j < 4 && corner.y + left + 16 * j < outputs; j++)
            finish(corner.x + top + i, corner.y + left + 16 * j, sums[i][j]);
}
