/* Decoders of the block types whose codes index a table of values: the IQ types and MXFP4. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void block_decoder(float *restrict out, const uint8_t *restrict in, size_t blocks);

block_decoder codebook_decode_iq4_nl, codebook_decode_iq4_xs, codebook_decode_iq3_s,
    codebook_decode_iq3_xxs, codebook_decode_iq2_s, codebook_decode_iq2_xs, codebook_decode_iq2_xxs,
    codebook_decode_iq1_m, codebook_decode_iq1_s, codebook_decode_mxfp4;

/* MXFP4 as safetensors hold it: 16 bytes for each block, with neighbours in one byte, and the
 * blocks' exponents apart. */
void codebook_decode_split_mxfp4(float *restrict out, const uint8_t *restrict in,
                                 const uint8_t *restrict exponents, size_t blocks);
