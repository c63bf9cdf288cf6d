/* The block layouts are ggml's. Each loop is free of branches, so that compilers vectorise it. */
#include "weights/tensor.h"

#include "base/numbers.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are read where they lie");

static inline uint16_t read_u16(const uint8_t *bytes)
{
    uint16_t value;

    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline float float_of(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Subnormals go through an integer, because arithmetic on subnormal floats is very slow. */
static inline float read_f16(const uint8_t *bytes)
{
    const uint32_t rebias = (127 - 15) << 23;
    uint32_t half = read_u16(bytes);
    int32_t magnitude = (int32_t)(half & 0x7fff);
    uint32_t is_special = -(uint32_t)(magnitude >= 0x7c00);
    uint32_t is_subnormal = -(uint32_t)(magnitude < 0x0400);
    uint32_t normal = ((uint32_t)magnitude << 13) + rebias + (is_special & rebias);
    uint32_t subnormal = bits_of((float)magnitude * 0x1p-24f);

    return float_of((half & 0x8000) << 16 | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

static void decode_f16(float *restrict out, const uint8_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = read_f16(in + 2 * i);
}

static void decode_bf16(float *restrict out, const uint8_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = float_of((uint32_t)read_u16(in + 2 * i) << 16);
}

/* Every block type comes down to runs of small signed codes with one scale, and maybe a base. */
static inline void scale_codes(float *restrict out, const int8_t *restrict codes, size_t count,
                               float scale)
{
    for (size_t i = 0; i < count; i++)
        out[i] = scale * (float)codes[i];
}

static inline void scale_and_shift_32(float *restrict out, const int8_t *restrict codes,
                                      float scale, float base)
{
    for (size_t i = 0; i < 32; i++)
        out[i] = scale * (float)codes[i] + base;
}

/* The low halves of `count` bytes, then their high halves, each less `zero`. */
static inline void split_nibbles(int8_t *restrict codes, const uint8_t *restrict in, size_t count,
                                 int zero)
{
    for (size_t i = 0; i < count; i++)
        codes[i] = (int8_t)((in[i] & 15) - zero);
    for (size_t i = 0; i < count; i++)
        codes[count + i] = (int8_t)((in[i] >> 4) - zero);
}

/* Adds 16 to code i if bit i of four bytes is set. */
static inline void add_fifth_bits(int8_t *restrict codes, const uint8_t *restrict bits)
{
    uint64_t words[4];
    uint8_t spread[32];

    for (size_t i = 0; i < 4; i++) /* byte j of a word keeps bit j */
        words[i] = bits[i] * 0x0101010101010101u & 0x8040201008040201u;
    memcpy(spread, words, sizeof spread);
    for (size_t i = 0; i < 32; i++)
        codes[i] = (int8_t)(codes[i] + (spread[i] ? 16 : 0));
}

/* f16 scale, 32 codes. */
static void decode_q8_0(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    for (; blocks > 0; blocks--, in += 34, out += 32)
        scale_codes(out, (const int8_t *)in + 2, 32, read_f16(in));
}

/* f16 scale, 32 nibbles. */
static void decode_q4_0(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[32];

    for (; blocks > 0; blocks--, in += 18, out += 32) {
        split_nibbles(codes, in + 2, 16, 8);
        scale_codes(out, codes, 32, read_f16(in));
    }
}

/* f16 scale, f16 base, 32 nibbles. */
static void decode_q4_1(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[32];

    for (; blocks > 0; blocks--, in += 20, out += 32) {
        split_nibbles(codes, in + 4, 16, 0);
        scale_and_shift_32(out, codes, read_f16(in), read_f16(in + 2));
    }
}

/* f16 scale, 32 fifth bits, 32 nibbles. */
static void decode_q5_0(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[32];

    for (; blocks > 0; blocks--, in += 22, out += 32) {
        split_nibbles(codes, in + 6, 16, 16);
        add_fifth_bits(codes, in + 2);
        scale_codes(out, codes, 32, read_f16(in));
    }
}

/* f16 scale, f16 base, 32 fifth bits, 32 nibbles. */
static void decode_q5_1(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[32];

    for (; blocks > 0; blocks--, in += 24, out += 32) {
        split_nibbles(codes, in + 8, 16, 0);
        add_fifth_bits(codes, in + 4);
        scale_and_shift_32(out, codes, read_f16(in), read_f16(in + 2));
    }
}

/* Q4_K and Q5_K open with two f16 factors and 12 bytes that hold a 6-bit scale and a 6-bit
 * minimum for each of their 8 runs. */
static inline void scale_k_runs(float *restrict out, const int8_t *restrict codes,
                                const uint8_t *restrict in)
{
    const uint8_t *packed = in + 4;
    float scale = read_f16(in), minimum = read_f16(in + 2), scales[8], bases[8];

    for (size_t i = 0; i < 4; i++) {
        scales[i] = scale * (float)(packed[i] & 63);
        bases[i] = -(minimum * (float)(packed[4 + i] & 63));
        scales[4 + i] = scale * (float)((packed[8 + i] & 15) | (packed[i] >> 6) << 4);
        bases[4 + i] = -(minimum * (float)(packed[8 + i] >> 4 | (packed[4 + i] >> 6) << 4));
    }
    for (size_t run = 0; run < 8; run++)
        scale_and_shift_32(out + 32 * run, codes + 32 * run, scales[run], bases[run]);
}

/* 16 bytes of scales, 256 nibbles. */
static void decode_q4_k(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[256];

    for (; blocks > 0; blocks--, in += 144, out += 256) {
        for (size_t pair = 0; pair < 4; pair++)
            split_nibbles(codes + 64 * pair, in + 16 + 32 * pair, 32, 0);
        scale_k_runs(out, codes, in);
    }
}

/* 16 bytes of scales, 32 bytes whose bit r is the fifth bit of run r, 256 nibbles. */
static void decode_q5_k(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[256];

    for (; blocks > 0; blocks--, in += 176, out += 256) {
        for (size_t pair = 0; pair < 4; pair++)
            split_nibbles(codes + 64 * pair, in + 48 + 32 * pair, 32, 0);
        for (size_t run = 0; run < 8; run++) {
            int8_t *restrict row = codes + 32 * run;
            uint8_t mask = (uint8_t)(1 << run);

            for (size_t i = 0; i < 32; i++)
                row[i] = (int8_t)(row[i] | ((uint8_t)(in[16 + i] & mask) ? 16 : 0));
        }
        scale_k_runs(out, codes, in);
    }
}

/* 256 nibbles, 256 top pairs of bits, a signed scale for each 16 values, an f16 factor. */
static void decode_q6_k(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[256];

    for (; blocks > 0; blocks--, in += 210, out += 256) {
        const int8_t *scales = (const int8_t *)in + 192;
        float factor = read_f16(in + 208);

        for (size_t half = 0; half < 2; half++) {
            const uint8_t *restrict top = in + 128 + 32 * half;
            int8_t *restrict row = codes + 128 * half;

            split_nibbles(row, in + 64 * half, 64, 32);
            for (size_t i = 0; i < 32; i++) {
                row[i] = (int8_t)(row[i] + (top[i] << 4 & 48));
                row[32 + i] = (int8_t)(row[32 + i] + (top[i] << 2 & 48));
                row[64 + i] = (int8_t)(row[64 + i] + (top[i] & 48));
                row[96 + i] = (int8_t)(row[96 + i] + (top[i] >> 2 & 48));
            }
        }
        for (size_t run = 0; run < 16; run++)
            scale_codes(out + 16 * run, codes + 16 * run, 16, factor * (float)scales[run]);
    }
}

static void decode_f32(float *restrict out, const uint8_t *restrict in, size_t count)
{
    memcpy(out, in, count * sizeof *out);
}

static const struct {
    struct tensor_block block;
    void (*decode)(float *restrict out, const uint8_t *restrict in, size_t blocks);
} types[] = {
    [TENSOR_F32] = {{1, 4}, decode_f32},       [TENSOR_F16] = {{1, 2}, decode_f16},
    [TENSOR_BF16] = {{1, 2}, decode_bf16},     [TENSOR_Q8_0] = {{32, 34}, decode_q8_0},
    [TENSOR_Q4_0] = {{32, 18}, decode_q4_0},   [TENSOR_Q4_1] = {{32, 20}, decode_q4_1},
    [TENSOR_Q5_0] = {{32, 22}, decode_q5_0},   [TENSOR_Q5_1] = {{32, 24}, decode_q5_1},
    [TENSOR_Q4_K] = {{256, 144}, decode_q4_k}, [TENSOR_Q5_K] = {{256, 176}, decode_q5_k},
    [TENSOR_Q6_K] = {{256, 210}, decode_q6_k},
};

struct tensor_block tensor_block(enum tensor_type type)
{
    return types[type].block;
}

bool tensor_measure(struct tensor *tensor)
{
    struct tensor_block block = tensor_block(tensor->type);

    tensor->count = 1;
    for (size_t i = 0; i < tensor->rank; i++)
        if (__builtin_mul_overflow(tensor->count, tensor->shape[i], &tensor->count))
            return false;
    return tensor->type == TENSOR_OTHER ||
           !__builtin_mul_overflow(tensor->count / block.values, block.bytes, &tensor->size);
}

void tensor_decode(const struct tensor *tensor, size_t first, size_t count, float *out)
{
    struct tensor_block block = tensor_block(tensor->type);

    assert(tensor->type != TENSOR_OTHER && first % block.values == 0 && count % block.values == 0);
    assert(first <= tensor->count && count <= tensor->count - first);
    types[tensor->type].decode(out,
                               (const uint8_t *)tensor->data + first / block.values * block.bytes,
                               count / block.values);
}

void tensor_fetch(const struct tensor *tensor, size_t first, size_t count, float *out)
{
    struct tensor_block block = tensor_block(tensor->type);
    uint8_t copy[4096];
    size_t step = sizeof copy / block.bytes * block.values;

    assert(first % block.values == 0 && count % block.values == 0);
    assert(first <= tensor->count && count <= tensor->count - first);
    for (size_t done = 0; done < count; done += step) {
        size_t blocks = min_size(step, count - done) / block.values;
        const uint8_t *bytes =
            (const uint8_t *)tensor->data + (first + done) / block.values * block.bytes;
        bool copied = mapping_copy(tensor->file, bytes, blocks * block.bytes, copy);

        types[tensor->type].decode(out + done, copied ? copy : bytes, blocks);
    }
}
