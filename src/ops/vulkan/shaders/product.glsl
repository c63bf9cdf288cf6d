// What the two products share: y = f(W x + b), or y += that, a tile of y to a workgroup.
// vulkan/weights.h has the layout of W.

#define ARGUMENTS uint rows, outputs, inputs, f, accumulate, is_f32;
#include "common.glsl"
#include "activation.glsl"

const uint TILE = 64;

const uint Y = 0, X = 1, W = 2, TERMS = 3;
layout(binding = Y) buffer Ys { float y[]; };
layout(binding = TERMS) readonly buffer Terms { float terms[]; };

// Its first row and output. Neighbouring workgroups read the same weights.
uvec2 tile_corner()
{
    uint down = divide_up(rows, TILE);

    return uvec2(group_index() % down, group_index() / down) * TILE;
}

void finish(uint row, uint column, float sum)
{
    float value = activate(sum * terms[AT(TERMS, column, 0)] + terms[AT(TERMS, column, 1)], f);

    y[AT(Y, row, column)] = accumulate != 0 ? y[AT(Y, row, column)] + value : value;
}
