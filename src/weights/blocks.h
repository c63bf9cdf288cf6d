/* What the decoders of tensor.c and codebook_blocks.c share. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t read_u16(const uint8_t *bytes)
{
    uint16_t value;

    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t read_u32(const uint8_t *bytes)
{
    uint32_t value;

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

/* Every block type comes down to runs of small signed codes with one scale, and maybe a base. */
static inline void scale_codes(float *restrict out, const int8_t *restrict codes, size_t count,
                               float scale)
{
    for (size_t i = 0; i < count; i++)
        out[i] = scale * (float)codes[i];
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
