#version 450
#extension GL_GOOGLE_include_directive : require
// LayerNorm or RMSNorm. A workgroup takes one run of `size` columns, of which a row has `runs`.

#define ARGUMENTS uint size, runs, rms; float epsilon;
#include "common.glsl"
#define COMBINE(a, b) ((a) + (b))
#include "reduce.glsl"

const uint Y = 0, X = 1, GAIN = 2, BIAS = 3;
layout(binding = Y) writeonly buffer Ys { float y[]; };
layout(binding = X) readonly buffer Xs { float x[]; };
layout(binding = GAIN) readonly buffer Gains { float gain[]; };
layout(binding = BIAS) readonly buffer Biases { float bias[]; };

void main()
{
    uint group = group_index(), thread = gl_LocalInvocationIndex;
    uint row = group / runs, first = group % runs * size, from = AT(X, row, first);
    float sum = 0, squares = 0;

    for (uint i = thread; rms == 0 && i < size; i += THREADS)
        sum += x[from + i];

    float mean = reduce(sum) / size;

    for (uint i = thread; i < size; i += THREADS)
        squares += (x[from + i] - mean) * (x[from + i] - mean);

    float factor = inversesqrt(reduce(squares) / size + epsilon);

    for (uint i = thread; i < size; i += THREADS)
        y[AT(Y, row, first + i)] = (x[from + i] - mean) * factor * gain[AT(GAIN, 0, i)] +
                                   (HAS(BIAS) ? bias[AT(BIAS, 0, i)] : 0);
}
