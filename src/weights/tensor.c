/* The block layouts are ggml's. Each loop is free of branches, so that compilers vectorise it. */
#include "weights/tensor.h"

#include "base/numbers.h"
#include "weights/blocks.h"
#include "weights/codebook_blocks.h"

#include <assert.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are read where they lie");

/* At -O2, only a loop of a known length is vectorised. */
static void decode_f16(float *restrict out, const uint8_t *restrict in, size_t count)
{
    for (; count >= 32; count -= 32, in += 64, out += 32)
        for (size_t i = 0; i < 32; i++)
            out[i] = read_f16(in + 2 * i);
    for (size_t i = 0; i < count; i++)
        out[i] = read_f16(in + 2 * i);
}

static void decode_bf16(float *restrict out, const uint8_t *restrict in, size_t count)
{
    for (; count >= 32; count -= 32, in += 64, out += 32)
        for (size_t i = 0; i < 32; i++)
            out[i] = float_of((uint32_t)read_u16(in + 2 * i) << 16);
    for (size_t i = 0; i < count; i++)
        out[i] = float_of((uint32_t)read_u16(in + 2 * i) << 16);
}

static inline void scale_and_shift(float *restrict out, const int8_t *restrict codes, size_t count,
                                   float scale, float base)
{
    for (size_t i = 0; i < count; i++)
        out[i] = scale * (float)codes[i] + base;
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
        scale_and_shift(out, codes, 32, read_f16(in), read_f16(in + 2));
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
        scale_and_shift(out, codes, 32, read_f16(in), read_f16(in + 2));
    }
}

/* 256 codes of two bits. Each 32 bytes hold four runs of 32, the first in their lowest bits. */
static inline void split_bit_pairs(int8_t *restrict codes, const uint8_t *restrict in)
{
    for (size_t half = 0; half < 2; half++, codes += 128, in += 32)
        for (size_t i = 0; i < 32; i++) {
            codes[i] = (int8_t)(in[i] & 3);
            codes[32 + i] = (int8_t)(in[i] >> 2 & 3);
            codes[64 + i] = (int8_t)(in[i] >> 4 & 3);
            codes[96 + i] = (int8_t)(in[i] >> 6);
        }
}

/* A 4-bit scale and a 4-bit minimum for each 16 values, 256 pairs of bits, two f16 factors. */
static void decode_q2_k(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[256];

    for (; blocks > 0; blocks--, in += 84, out += 256) {
        float scale = read_f16(in + 80), minimum = read_f16(in + 82);

        split_bit_pairs(codes, in + 16);
        for (size_t run = 0; run < 16; run++)
            scale_and_shift(out + 16 * run, codes + 16 * run, 16, scale * (float)(in[run] & 15),
                            -(minimum * (float)(in[run] >> 4)));
    }
}

/* 32 bytes whose bit r is the third bit of the r-th 32 values, 256 pairs of bits, the low nibbles
 * and the top pairs of a scale for each 16 values, an f16 factor. */
static void decode_q3_k(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[256], scales[16];

    for (; blocks > 0; blocks--, in += 110, out += 256) {
        float factor = read_f16(in + 108);

        split_bit_pairs(codes, in + 32);
        for (size_t run = 0; run < 8; run++) {
            int8_t *restrict row = codes + 32 * run;
            uint8_t mask = (uint8_t)(1 << run);

            for (size_t i = 0; i < 32; i++)
                row[i] = (int8_t)(row[i] - ((uint8_t)(in[i] & mask) ? 0 : 4));
        }
        split_nibbles(scales, in + 96, 8, 32);
        for (size_t run = 0; run < 16; run++) {
            int top = in[104 + run % 4] >> (run / 4 * 2) & 3;

            scale_codes(out + 16 * run, codes + 16 * run, 16,
                        factor * (float)(scales[run] + 16 * top));
        }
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
        scale_and_shift(out + 32 * run, codes + 32 * run, 32, scales[run], bases[run]);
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
    block_decoder *decode;
} types[] = {
    [TENSOR_F32] = {{1, 4}, decode_f32},
    [TENSOR_F16] = {{1, 2}, decode_f16},
    [TENSOR_BF16] = {{1, 2}, decode_bf16},
    [TENSOR_Q8_0] = {{32, 34}, decode_q8_0},
    [TENSOR_Q4_0] = {{32, 18}, decode_q4_0},
    [TENSOR_Q4_1] = {{32, 20}, decode_q4_1},
    [TENSOR_Q5_0] = {{32, 22}, decode_q5_0},
    [TENSOR_Q5_1] = {{32, 24}, decode_q5_1},
    [TENSOR_Q4_K] = {{256, 144}, decode_q4_k},
    [TENSOR_Q5_K] = {{256, 176}, decode_q5_k},
    [TENSOR_Q6_K] = {{256, 210}, decode_q6_k},
    [TENSOR_Q2_K] = {{256, 84}, decode_q2_k},
    [TENSOR_Q3_K] = {{256, 110}, decode_q3_k},
    [TENSOR_IQ4_NL] = {{32, 18}, codebook_decode_iq4_nl},
    [TENSOR_IQ4_XS] = {{256, 136}, codebook_decode_iq4_xs},
    [TENSOR_IQ3_S] = {{256, 110}, codebook_decode_iq3_s},
    [TENSOR_IQ3_XXS] = {{256, 98}, codebook_decode_iq3_xxs},
    [TENSOR_IQ2_S] = {{256, 82}, codebook_decode_iq2_s},
    [TENSOR_IQ2_XS] = {{256, 74}, codebook_decode_iq2_xs},
    [TENSOR_IQ2_XXS] = {{256, 66}, codebook_decode_iq2_xxs},
    [TENSOR_IQ1_M] = {{256, 56}, codebook_decode_iq1_m},
    [TENSOR_IQ1_S] = {{256, 50}, codebook_decode_iq1_s},
    [TENSOR_MXFP4] = {{32, 17}, codebook_decode_mxfp4},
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

/* Rows are mostly decoded in order, and the CPU foresees nothing beyond the end of a page. */
enum { BYTES_AHEAD = 4096, CACHE_LINE = 64 };

void tensor_decode_blocks(enum tensor_type type, const void *bytes, size_t count, float *out)
{
    size_t blocks = count / types[type].block.values;

    for (size_t i = 0; i < blocks * types[type].block.bytes; i += CACHE_LINE)
        __builtin_prefetch((const char *)bytes + BYTES_AHEAD + i, 0, 2);
    types[type].decode(out, bytes, blocks);
}

void tensor_decode(const struct tensor *tensor, size_t first, size_t count, float *out)
{
    struct tensor_block block = tensor_block(tensor->type);

    assert(tensor->type != TENSOR_OTHER && first % block.values == 0 && count % block.values == 0);
    assert(first <= tensor->count && count <= tensor->count - first);
    tensor_decode_blocks(tensor->type,
                         (const uint8_t *)tensor->data + first / block.values * block.bytes, count,
                         out);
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
