/* The layouts are ggml's. A block's codes are all looked up before any is scaled, since a vector
 * load stalls on narrow stores that have only just been made. */
#include "weights/codebook_blocks.h"

#include "base/numbers.h"
#include "weights/blocks.h"
#include "weights/codebooks.h"

#include <stdbool.h>

static const uint64_t EACH_BYTE = 0x0101010101010101u;

/* Negates the bytes under the mask. None is 0, so nothing carries. */
static inline uint64_t with_signs(uint64_t point, uint64_t mask)
{
    return (point ^ mask) + (mask & EACH_BYTE);
}

static inline uint64_t joined(uint32_t first, uint32_t second)
{
    return first | (uint64_t)second << 32;
}

static inline int nibble(const uint8_t *bytes, size_t index)
{
    return bytes[index / 2] >> (index % 2 * 4) & 15;
}

static inline void scale_points(float *restrict out, const uint64_t *restrict points, size_t run,
                                size_t length, float scale)
{
    scale_codes(out + run * length, (const int8_t *)points + run * length, length, scale);
}

/* A run's 16 pairs hold its first 16 values in their low bytes. */
static inline void scale_pairs(float *restrict out, const uint16_t *restrict pairs, float scale)
{
    for (size_t i = 0; i < 16; i++) {
        out[i] = scale * (float)((int16_t)(pairs[i] << 8) >> 8);
        out[16 + i] = scale * (float)((int16_t)pairs[i] >> 8);
    }
}

static inline void look_up_pairs(uint16_t *restrict pairs, const uint8_t *restrict in,
                                 const uint16_t *restrict table)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; i++)
        pairs[i] = table[in[i]];
}

/* f16 scale, 32 nibbles. */
void codebook_decode_iq4_nl(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint16_t pairs[8][16];

    for (size_t runs; (runs = min_size(blocks, 8)) > 0; blocks -= runs) {
        for (size_t run = 0; run < runs; run++)
            look_up_pairs(pairs[run], in + 18 * run + 2, books->iq4_pairs);
        for (size_t run = 0; run < runs; run++, in += 18, out += 32)
            scale_pairs(out, pairs[run], read_f16(in));
    }
}

/* f16 factor, the top pairs and the low nibbles of 8 scales, 256 nibbles. */
void codebook_decode_iq4_xs(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint16_t pairs[8][16];

    for (; blocks > 0; blocks--, in += 136, out += 256) {
        float factor = read_f16(in);

        for (size_t run = 0; run < 8; run++)
            look_up_pairs(pairs[run], in + 8 + 16 * run, books->iq4_pairs);
        for (size_t run = 0; run < 8; run++) {
            int scale = nibble(in + 4, run) | (read_u16(in + 2) >> 2 * run & 3) << 4;

            scale_pairs(out + 32 * run, pairs[run], factor * (float)(scale - 32));
        }
    }
}

/* f16 factor, 64 indices' low bytes, their ninth bits, 256 signs, a nibble for each 32 values. */
void codebook_decode_iq3_s(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 110, out += 256) {
        float factor = read_f16(in);

        for (size_t run = 0; run < 8; run++)
#pragma GCC unroll 4
            for (size_t j = 0; j < 4; j++) {
                size_t i = 4 * run + j, tops = in[66 + run] >> 2 * j;

                points[i] = with_signs(joined(books->iq3_s[in[2 + 2 * i] | (tops & 1) << 8],
                                              books->iq3_s[in[3 + 2 * i] | (tops & 2) << 7]),
                                       books->signs[in[74 + i]]);
            }
        for (size_t run = 0; run < 8; run++)
            scale_points(out, points, run, 32, factor * (float)(1 + 2 * nibble(in + 106, run)));
    }
}

/* In the XXS types, a word for each 32 values holds four times seven signs, and a scale. */
static inline uint64_t word_signs(const struct codebooks *books, uint32_t word, size_t point)
{
    return books->even_signs[word >> 7 * point & 127];
}

/* f16 factor, 64 indices, 8 such words. */
void codebook_decode_iq3_xxs(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 98, out += 256) {
        float factor = read_f16(in) * 0.25f;

        for (size_t run = 0; run < 8; run++)
#pragma GCC unroll 4
            for (size_t j = 0; j < 4; j++) {
                const uint8_t *indices = in + 2 + 8 * run + 2 * j;

                points[4 * run + j] =
                    with_signs(joined(books->iq3_xxs[indices[0]], books->iq3_xxs[indices[1]]),
                               word_signs(books, read_u32(in + 66 + 4 * run), j));
            }
        for (size_t run = 0; run < 8; run++)
            scale_points(out, points, run, 32, factor * (float)(1 + 2 * (in[69 + 4 * run] >> 4)));
    }
}

/* f16 factor, then for each 32 values four indices and such a word. */
void codebook_decode_iq2_xxs(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 66, out += 256) {
        float factor = read_f16(in) * 0.125f;

        for (size_t run = 0; run < 8; run++)
#pragma GCC unroll 4
            for (size_t j = 0; j < 4; j++)
                points[4 * run + j] = with_signs(books->iq2_xxs[in[2 + 8 * run + j]],
                                                 word_signs(books, read_u32(in + 6 + 8 * run), j));
        for (size_t run = 0; run < 8; run++)
            scale_points(out, points, run, 32, factor * (float)(1 + 2 * (in[9 + 8 * run] >> 4)));
    }
}

/* IQ2_XS and IQ2_S open with an f16 factor, and end with a nibble for each 16 values. */
static inline void scale_iq2_runs(float *restrict out, const uint64_t *restrict points,
                                  const uint8_t *restrict in, size_t block_bytes)
{
    float factor = read_f16(in) * 0.125f;

    for (size_t run = 0; run < 16; run++)
        scale_points(out, points, run, 16,
                     factor * (float)(1 + 2 * nibble(in + block_bytes - 8, run)));
}

/* Between them, 32 times an index of nine bits and seven signs. */
void codebook_decode_iq2_xs(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 74, out += 256) {
        for (size_t i = 0; i < 32; i++) {
            unsigned code = read_u16(in + 2 + 2 * i);

            points[i] = with_signs(books->iq2_xs[code & 511], books->even_signs[code >> 9]);
        }
        scale_iq2_runs(out, points, in, 74);
    }
}

/* Between them, 32 indices' low bytes, 256 signs, and the indices' top pairs of bits. */
void codebook_decode_iq2_s(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 82, out += 256) {
        for (size_t run = 0; run < 8; run++)
#pragma GCC unroll 4
            for (size_t j = 0; j < 4; j++) {
                size_t i = 4 * run + j, index = in[2 + i] | (in[66 + run] >> 2 * j & 3) << 8;

                points[i] = with_signs(books->iq2_s[index], books->signs[in[34 + i]]);
            }
        scale_iq2_runs(out, points, in, 82);
    }
}

/* An IQ1 value is -1, 0 or 1, moved up or down by an eighth. Gives it in eighths, as bytes. */
static inline uint64_t iq1_point(const struct codebooks *books, size_t index, bool moves_down)
{
    const uint64_t top_bits = EACH_BYTE << 7; /* so that no byte borrows from the next */

    return ((books->iq1[index] | top_bits) - EACH_BYTE * (7 + 2 * moves_down)) ^ top_bits;
}

/* f16 factor, 32 indices' low bytes, and for each 32 values 16 bits: their four indices' top three
 * bits, a scale of three bits and the way that they move. */
void codebook_decode_iq1_s(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 50, out += 256) {
        float factor = read_f16(in) * 0.125f;

        for (size_t run = 0; run < 8; run++) {
            unsigned bits = read_u16(in + 34 + 2 * run);

#pragma GCC unroll 4
            for (size_t j = 0; j < 4; j++)
                points[4 * run + j] =
                    iq1_point(books, in[2 + 4 * run + j] | (bits >> 3 * j & 7) << 8, bits >> 15);
        }
        for (size_t run = 0; run < 8; run++)
            scale_points(out, points, run, 32,
                         factor * (float)(1 + 2 * (in[35 + 2 * run] >> 4 & 7)));
    }
}

/* 32 indices' low bytes, a nibble for each with its top three bits and the way that it moves, and
 * four times 16 bits: four scales of three bits, and a quarter of the f16 factor. */
void codebook_decode_iq1_m(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    const struct codebooks *books = codebooks_get();
    uint64_t points[32];

    for (; blocks > 0; blocks--, in += 56, out += 256) {
        uint8_t half[] = {(uint8_t)(in[49] >> 4 | (in[51] & 0xf0)),
                          (uint8_t)(in[53] >> 4 | (in[55] & 0xf0))};
        float factor = read_f16(half) * 0.125f;

#pragma GCC unroll 2
        for (size_t i = 0; i < 32; i++) {
            int top = nibble(in + 32, i);

            points[i] = iq1_point(books, (size_t)(in[i] | (top & 7) << 8), top >> 3);
        }
        for (size_t run = 0; run < 16; run++) {
            int scale = read_u16(in + 48 + run / 4 * 2) >> (run % 4 * 3) & 7;

            scale_points(out, points, run, 16, factor * (float)(1 + 2 * scale));
        }
    }
}

/* Twice the value of a 4-bit float: a sign, and one of 0, 1, 2, 3, 4, 6, 8 and 12. */
static inline int8_t doubled_fp4(uint8_t code)
{
    uint8_t low = code & 7, sign = code > 7 ? 0xff : 0;
    uint8_t size = (uint8_t)(low + (low > 4 ? low - 4 : 0) + (low == 7 ? 2 : 0));

    return (int8_t)((size ^ sign) - sign);
}

/* Half of 2^(exponent - 127). */
static inline float halved_power(uint32_t exponent)
{
    return float_of(exponent < 2 ? 0x00200000u << exponent : (exponent - 1) << 23);
}

/* An exponent, 32 nibbles. */
void codebook_decode_mxfp4(float *restrict out, const uint8_t *restrict in, size_t blocks)
{
    int8_t codes[32];

    for (; blocks > 0; blocks--, in += 17, out += 32) {
        split_nibbles(codes, in + 1, 16, 0);
        for (size_t i = 0; i < 32; i++)
            codes[i] = doubled_fp4((uint8_t)codes[i]);
        scale_codes(out, codes, 32, halved_power(in[0]));
    }
}

void codebook_decode_split_mxfp4(float *restrict out, const uint8_t *restrict in,
                                 const uint8_t *restrict exponents, size_t blocks)
{
    int8_t codes[32];

    for (; blocks > 0; blocks--, in += 16, out += 32) {
        for (size_t i = 0; i < 16; i++) {
            codes[2 * i] = (int8_t)(in[i] & 15);
            codes[2 * i + 1] = (int8_t)(in[i] >> 4);
        }
        for (size_t i = 0; i < 32; i++)
            codes[i] = doubled_fp4((uint8_t)codes[i]);
        scale_codes(out, codes, 32, halved_power(*exponents++));
    }
}
