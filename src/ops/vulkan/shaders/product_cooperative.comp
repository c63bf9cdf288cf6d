#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
// The product on cooperative matrices. Weights, and the inputs from narrow.comp, are f16; sums are
// f32. Each of four whole subgroups has a quarter of the tile. If a driver makes its subgroups
// smaller for this kernel, the others only help to load.

#include "product.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint M = 16; // the device's shape; each divides QUARTER
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;

const uint STEPS = 4;
layout(binding = X) readonly buffer Xs { uvec4 x[]; };
layout(binding = W) readonly buffer Ws { uvec4 w[]; };
layout(binding = STEPS) readonly buffer Steps { float steps[]; };

// 32 inputs at a time, eight to a vector. The strides keep rows in different banks.
const uint QUARTER = 32, DOWN = QUARTER / M, ACROSS = QUARTER / N, STRIDE = 5, Y_STRIDE = TILE + 4;
shared uvec4 x_tile[TILE * STRIDE], w_tile[TILE * STRIDE];
shared float y_tile[TILE * Y_STRIDE];

#define INPUTS coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define WEIGHTS coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define SUMS coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

void main()
{
    uvec2 corner = tile_corner();
    uint top = gl_SubgroupID / 2 * QUARTER, left = gl_SubgroupID % 2 * QUARTER;
    bool multiplies = gl_SubgroupID < 4;
    SUMS sums[DOWN * ACROSS];

    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++)
        sums[i] = SUMS(0);
    for (uint first = 0; first < places[X].y; first += 16) { // x may be twice as long as W
        for (uint i = gl_LocalInvocationIndex; i < TILE * 4; i += gl_WorkGroupSize.x) {
            uint line = i / 4, part = i % 4, word = first + 4 * part;

            x_tile[line * STRIDE + part] = x[AT(X, min(corner.x + line, rows - 1), word) / 4];
            w_tile[line * STRIDE + part] = w[AT(W, min(corner.y + line, outputs - 1), word % places[W].y) / 4];
        }
        barrier();
        for (uint k = 0; multiplies && k < 32; k += K)
            for (uint i = 0; i < DOWN; i++) {
                INPUTS a;

                coopMatLoad(a, x_tile, (top + i * M) * STRIDE + k / 8, STRIDE,
                            gl_CooperativeMatrixLayoutRowMajor);
                for (uint j = 0; j < ACROSS; j++) {
                    WEIGHTS b;

                    coopMatLoad(b, w_tile, (left + j * N) * STRIDE + k / 8, STRIDE,
                                gl_CooperativeMatrixLayoutColumnMajor);
                    sums[i * ACROSS + j] = coopMatMulAdd(a, b, sums[i * ACROSS + j]);
                }
            }
        barrier();
    }
    for (uint i = 0; multiplies && i < DOWN * ACROSS; i++)
        coopMatStore(sums[i], y_tile, (top + i / ACROSS * M) * Y_STRIDE + left + i % ACROSS * N,
                     Y_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
    barrier();
    for (uint i = gl_LocalInvocationIndex; i < TILE * TILE; i += gl_WorkGroupSize.x) {
        uint row = corner.x + i / TILE, column = corner.y + i % TILE;

        if (row < rows && column < outputs)
            finish(row, column, y_tile[i / TILE * Y_STRIDE + i % TILE] * steps[AT(STEPS, 0, row)]);
    }
}
