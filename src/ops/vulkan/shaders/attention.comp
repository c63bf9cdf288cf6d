#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Fused attention, in f32, with a running softmax (Dao et al. 2022), so that no score leaves the
// workgroup. It takes a block of up to 32 queries of one head and span, and up to 128 of the head's
// columns of y; a wider head has several workgroups, which each compute the scores.
//
// Keys come 32 at a time, from a position that is a multiple of 32, so a query's result does not
// depend on the others in its block, nor on how its path is divided into spans.

#define ARGUMENTS uint heads, heads_per_key, head_size, causal, window, reach; float scale;
#include "common.glsl"

// DeBERTa's. A block's queries then stand at consecutive positions.
layout(constant_id = 0) const bool DISENTANGLED = false;

// Thread (across, down) has the queries down + 8 i, and the keys across + 8 j.
layout(local_size_x = 8, local_size_y = 8) in;

struct Block { uint first_query, count, span; };
struct Span { uint first_row, position, end, parent; };

const uint Y = 0, Q = 1, K = 2, V = 3, BUCKET_KEYS = 4, BUCKET_QUERIES = 5, BIAS = 6, SINKS = 7;
layout(binding = Y) writeonly buffer Ys { float y[]; };
layout(binding = Q) readonly buffer Qs { float q[]; };
layout(binding = K) readonly buffer Ks { float k[]; };
layout(binding = V) readonly buffer Vs { float v[]; };
layout(binding = BUCKET_KEYS) readonly buffer BucketKeys { float bucket_keys[]; };
layout(binding = BUCKET_QUERIES) readonly buffer BucketQueries { float bucket_queries[]; };
layout(binding = BIAS) readonly buffer Biases { float bias[]; };
layout(binding = SINKS) readonly buffer Sinks { float sinks[]; };
layout(binding = 8) readonly buffer Blocks { Block blocks[]; };
layout(binding = 9) readonly buffer Spans { Span spans[]; };
layout(binding = 10) readonly buffer Positions { uint positions[]; }; // of each query
layout(binding = 11) readonly buffer Buckets { uint buckets[]; };

const uint BLOCK = 32, SLABS = 4, SLAB = 32; // y's columns come in slabs
const float UNSEEN = -1e30;

// Sixteen columns of the queries, of the keys, and of both tables for each of the 63 distances
// between them. Afterwards it holds a slab of the values.
const uint QUERY_LINES = 0, KEY_LINES = 32, BUCKET_KEY_LINES = 64, BUCKET_QUERY_LINES = 128;
const uint STRIDE = 5, VALUE_STRIDE = 9;
shared vec4 tile[(DISENTANGLED ? 192 : 64) * STRIDE];
shared float weights[BLOCK][BLOCK + 1], partials[BLOCK][9];
shared uint key_rows[BLOCK];

uint across, down, head, key_head, path_end;
Block block;

// Four of a head's columns; those that it lacks, and a row that is NONE, are zero.
#define LOAD(values, array, binding, row, head, column)                                \
    [[unroll]] for (uint n = 0; n < 4; n++)                                            \
        values[n] = (row) != NONE && (column) + n < head_size                          \
                        ? array[AT(binding, row, (head) * head_size + (column) + n)] : 0

uint first_seen(uint position)
{
    return window != 0 && position >= window ? position + 1 - window : 0;
}

uint end_seen(uint position)
{
    return causal != 0 ? position + 1 : window != 0 ? min(path_end, position + window) : path_end;
}

uint bucket_of(int distance)
{
    return buckets[int(reach) + clamp(distance, -int(reach), int(reach))];
}

uint row_at(uint position)
{
    Span span = spans[block.span];

    if (position >= path_end)
        return NONE;
    while (position < span.position)
        span = spans[span.parent];
    return span.first_row + position - span.position;
}

void load_columns(uint first_column, uint first_key)
{
    vec4 values;

    for (uint i = gl_LocalInvocationIndex; i < BLOCK * 4; i += 64) {
        uint line = i / 4, part = i % 4, column = first_column + 4 * part;
        uint query = line < block.count ? block.first_query + line : NONE, key = key_rows[line];

        LOAD(values, q, Q, query, head, column);
        tile[(QUERY_LINES + line) * STRIDE + part] = values;
        LOAD(values, k, K, key, key_head, column);
        tile[(KEY_LINES + line) * STRIDE + part] = values;
    }
    for (uint i = gl_LocalInvocationIndex; DISENTANGLED && i < 63 * 4; i += 64) {
        uint line = i / 4, part = i % 4, column = first_column + 4 * part;
        uint bucket = bucket_of(int(positions[block.first_query] + line) - int(first_key + 31));

        LOAD(values, bucket_keys, BUCKET_KEYS, bucket, head, column);
        tile[(BUCKET_KEY_LINES + line) * STRIDE + part] = values;
        LOAD(values, bucket_queries, BUCKET_QUERIES, bucket, head, column);
        tile[(BUCKET_QUERY_LINES + line) * STRIDE + part] = values;
    }
}

// The vector `part` of four lines, `step` apart.
mat4 lines(uint first, int step, uint part)
{
    int at = int(first * STRIDE + part), apart = step * int(STRIDE);

    return mat4(tile[at], tile[at + apart], tile[at + 2 * apart], tile[at + 3 * apart]);
}

// [i][j], before scaling.
mat4 score_keys(uint first_key)
{
    mat4 scores = mat4(0);

    for (uint column = 0; column < head_size; column += 16) {
        load_columns(column, first_key);
        barrier();
        for (uint part = 0; part < 4; part++) {
            mat4 keys = lines(KEY_LINES + across, 8, part);

            [[unroll]] for (uint i = 0; i < 4; i++) {
                vec4 query = tile[(QUERY_LINES + down + 8 * i) * STRIDE + part];

                scores[i] += query * keys;
                if (DISENTANGLED) {
                    uint line = 31 + down + 8 * i - across;

                    scores[i] += query * lines(BUCKET_KEY_LINES + line, -8, part) +
                                 vec4(1) * matrixCompMult(keys, lines(BUCKET_QUERY_LINES + line, -8, part));
                }
            }
        }
        barrier();
    }
    return scores;
}

// Scales a query's four scores, adds their biases, and hides the keys that it does not see.
vec4 logits_of(vec4 scores, uint position, uint first_key)
{
    uvec4 keys = first_key + across + uvec4(0, 8, 16, 24);

    scores *= scale;
    if (HAS(BIAS))
        [[unroll]] for (uint j = 0; j < 4; j++)
            scores[j] += bias[AT(BIAS, bucket_of(int(position) - int(keys[j])), head)];
    scores = mix(scores, vec4(UNSEEN), lessThan(keys, uvec4(first_seen(position))));
    return mix(scores, vec4(UNSEEN), greaterThanEqual(keys, uvec4(end_seen(position))));
}

// Of the thread's four queries.
vec4 partials_at(uint column)
{
    return vec4(partials[down][column], partials[down + 8][column], partials[down + 16][column],
                partials[down + 24][column]);
}

// The block's weights times one slab of the values: [i][four columns].
mat4 weigh_values(uint first_column)
{
    mat4 sums = mat4(0);
    vec4 values;

    for (uint line = down; line < BLOCK; line += 8) {
        uint key = key_rows[line];

        LOAD(values, v, V, key, key_head, first_column + 4 * across);
        tile[line * VALUE_STRIDE + across] = values;
    }
    barrier();
    for (uint key = 0; key < BLOCK; key++)
        [[unroll]] for (uint i = 0; i < 4; i++)
            sums[i] += weights[down + 8 * i][key] * tile[key * VALUE_STRIDE + across];
    barrier();
    return sums;
}

void main()
{
    uint group = group_index(), parts = divide_up(head_size, SLABS * SLAB);

    across = gl_LocalInvocationID.x;
    down = gl_LocalInvocationID.y;
    head = group / parts % heads;
    key_head = head / heads_per_key;
    block = blocks[group / parts / heads];
    path_end = spans[block.span].end;

    uint first_column = group % parts * SLABS * SLAB, last = block.first_query + block.count - 1;
    uint slabs = min(SLABS, divide_up(head_size - first_column, SLAB));
    uint begin = first_seen(positions[block.first_query]) / BLOCK * BLOCK, end = end_seen(positions[last]);

    // For each of the thread's queries: the largest logit so far, and its keys' share of the total.
    vec4 tops = vec4(HAS(SINKS) ? sinks[AT(SINKS, 0, head)] : UNSEEN);
    vec4 totals = vec4(HAS(SINKS) && across == 0 ? 1 : 0);
    mat4 sums[SLABS] = mat4[](mat4(0), mat4(0), mat4(0), mat4(0));

    for (uint first_key = begin; first_key < end; first_key += BLOCK) {
        if (gl_LocalInvocationIndex < BLOCK)
            key_rows[gl_LocalInvocationIndex] = row_at(first_key + gl_LocalInvocationIndex);
        barrier();

        mat4 logits = score_keys(first_key);
        vec4 old_tops = tops;

        [[unroll]] for (uint i = 0; i < 4; i++) {
            logits[i] = logits_of(logits[i], positions[min(block.first_query + down + 8 * i, last)], first_key);
            partials[down + 8 * i][across] = max(max(logits[i].x, logits[i].y), max(logits[i].z, logits[i].w));
        }
        barrier();
        for (uint column = 0; column < 8; column++)
            tops = max(tops, partials_at(column));

        vec4 shrink = exp(old_tops - tops);

        [[unroll]] for (uint i = 0; i < 4; i++) {
            vec4 powers = mix(exp(logits[i] - tops[i]), vec4(0), equal(logits[i], vec4(UNSEEN)));

            totals[i] = totals[i] * shrink[i] + dot(powers, vec4(1));
            [[unroll]] for (uint j = 0; j < 4; j++)
                weights[down + 8 * i][across + 8 * j] = powers[j];
        }
        for (uint slab = 0; slab < slabs; slab++)
            sums[slab] = matrixCompMult(sums[slab], outerProduct(vec4(1), shrink)) +
                         weigh_values(first_column + slab * SLAB);
    }

    [[unroll]] for (uint i = 0; i < 4; i++)
        partials[down + 8 * i][across] = totals[i];
    barrier();
    totals = vec4(0);
    for (uint column = 0; column < 8; column++)
        totals += partials_at(column);
    for (uint slab = 0; slab < slabs; slab++) {
        mat4 means = matrixCompMult(sums[slab], outerProduct(vec4(1), 1 / totals));
        uint column = first_column + slab * SLAB + 4 * across;

        [[unroll]] for (uint i = 0; i < 4; i++)
            [[unroll]] for (uint n = 0; n < 4; n++)
                if (down + 8 * i < block.count && column + n < head_size)
                    y[AT(Y, block.first_query + down + 8 * i, head * head_size + column + n)] = means[i][n];
    }
}
