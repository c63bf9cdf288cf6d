#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// The gated delta rule of ops/delta_rule.h. A workgroup takes eight columns of one head's state
// through all the tokens, in registers: sixteen threads share a column.

#define ARGUMENTS uint run_count, heads, key_heads, key_size, value_size, tiled;
#include "common.glsl"
#include "activation.glsl"

const uint COLUMNS = 8, LANES = 16, EACH = 16; // so a key has at most 256 values
layout(local_size_x = COLUMNS, local_size_y = LANES) in;

// Tokens that start from one kept state, or from NONE, and leave another.
struct Run { uint first_row, count, from, to; };

const uint Y = 0, Q = 1, K = 2, V = 3, B = 4, A = 5, LOG_DECAY = 6, A_BIAS = 7, STATES = 8;
layout(binding = Y) writeonly buffer Ys { float y[]; };
layout(binding = Q) readonly buffer Qs { float q[]; };
layout(binding = K) readonly buffer Ks { float k[]; };
layout(binding = V) readonly buffer Vs { float v[]; };
layout(binding = B) readonly buffer Bs { float b[]; };
layout(binding = A) readonly buffer As { float a[]; };
layout(binding = LOG_DECAY) readonly buffer LogDecays { float log_decay[]; };
layout(binding = A_BIAS) readonly buffer ABiases { float a_bias[]; };
layout(binding = STATES) buffer States { float states[]; }; // a thread reads only what it wrote
layout(binding = 9) readonly buffer Runs { Run runs[]; };

// Tokens use the two in turn, so that each needs one barrier.
shared vec3 partials[2][LANES][COLUMNS];

// log() is coarse near 1, and a decay's error grows with every token.
float softplus(float x)
{
    float e = exp(min(x, 20));

    return x > 20 ? x : e < 0.03 ? e * (1 - e * (0.5 - e * (1.0 / 3 - e / 4))) : log(1 + e);
}

void main()
{
    uint strips = divide_up(value_size, COLUMNS), head = group_index() / strips;
    uint across = gl_LocalInvocationID.x, lane = gl_LocalInvocationID.y, turn = 0;
    uint value = group_index() % strips * COLUMNS + across, column = head * value_size + value;
    uint first_key = (tiled != 0 ? head % key_heads : head / (heads / key_heads)) * key_size;
    uint keys_end = value < value_size ? key_size : 0;
    float state[EACH], keys[EACH];

    for (uint r = 0; r < run_count; r++) {
        Run run = runs[r];

        [[unroll]] for (uint n = 0; n < EACH; n++) {
            uint i = lane + n * LANES;

            state[n] = i < keys_end && run.from != NONE ? states[AT(STATES, run.from * key_size + i, column)] : 0;
        }
        for (uint row = run.first_row; row < run.first_row + run.count; row++, turn ^= 1) {
            float decay = exp(log_decay[AT(LOG_DECAY, 0, head)] *
                              softplus(a[AT(A, row, head)] + a_bias[AT(A_BIAS, 0, head)]));
            vec3 sums = vec3(0); // S' k, S' q and k' q

            [[unroll]] for (uint n = 0; n < EACH; n++) {
                uint i = lane + n * LANES;
                vec2 both = i < keys_end ? vec2(k[AT(K, row, first_key + i)], q[AT(Q, row, first_key + i)]) : vec2(0);

                keys[n] = both.x;
                state[n] *= decay;
                sums += vec3(state[n] * both, both.x * both.y);
            }
            partials[turn][lane][across] = sums;
            barrier();
            sums = vec3(0);
            [[unroll]] for (uint other = 0; other < LANES; other++)
                sums += partials[turn][other][across];

            float step = keys_end > 0 ? sigmoid(b[AT(B, row, head)]) * (v[AT(V, row, column)] - sums.x) : 0;

            [[unroll]] for (uint n = 0; n < EACH; n++)
                state[n] += step * keys[n];
            if (lane == 0 && keys_end > 0)
                y[AT(Y, row, column)] = sums.y + step * sums.z;
        }
        [[unroll]] for (uint n = 0; n < EACH; n++)
            if (lane + n * LANES < keys_end)
                states[AT(STATES, run.to * key_size + lane + n * LANES, column)] = state[n];
    }
}
