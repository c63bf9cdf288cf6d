#version 450
#extension GL_GOOGLE_include_directive : require
// Rotary positions. A thread turns one pair of one head, in place.

#define ARGUMENTS uint rows, heads, head_size, pairs;
#include "common.glsl"

layout(local_size_x = 128) in;

const uint X = 0, ANGLES = 1;
layout(binding = X) buffer Xs { float x[]; };
layout(binding = ANGLES) readonly buffer Angles { float angles[]; };

void main()
{
    uint index = group_index() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    uint pair = index % pairs, head = index / pairs % heads, row = index / pairs / heads;

    if (row >= rows)
        return;

    uint at = AT(X, row, head * head_size + pair);
    float cosine = angles[AT(ANGLES, row, pair)], sine = angles[AT(ANGLES, row, pairs + pair)];
    float first = x[at], second = x[at + pairs];

    x[at] = first * cosine - second * sine;
    x[at + pairs] = second * cosine + first * sine;
}
