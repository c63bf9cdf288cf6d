/* One tensor of a checkpoint, where it lies in the mapped file. Its extent has been checked. */
#pragma once

#include "base/file.h"

#include <stdbool.h>
#include <stddef.h>

enum tensor_type {
    TENSOR_OTHER, /* listed, but cannot be decoded */
    TENSOR_F32,
    TENSOR_F16,
    TENSOR_BF16,
    TENSOR_Q8_0,
    TENSOR_Q4_0,
    TENSOR_Q4_1,
    TENSOR_Q5_0,
    TENSOR_Q5_1,
    TENSOR_Q4_K,
    TENSOR_Q5_K,
    TENSOR_Q6_K,
    TENSOR_Q2_K,
    TENSOR_Q3_K,
    TENSOR_IQ4_NL,
    TENSOR_IQ4_XS,
    TENSOR_IQ3_S,
    TENSOR_IQ3_XXS,
    TENSOR_IQ2_S,
    TENSOR_IQ2_XS,
    TENSOR_IQ2_XXS,
    TENSOR_IQ1_M,
    TENSOR_IQ1_S,
    TENSOR_MXFP4,
};

enum { TENSOR_MAX_RANK = 5 };

struct tensor {
    const char *name;
    enum tensor_type type;
    const char *type_name; /* as the file spells it */
    size_t rank;
    size_t shape[TENSOR_MAX_RANK]; /* outermost first, in either file format */
    size_t count;                  /* of values */
    const void *data;              /* may be unaligned */
    size_t size;                   /* in bytes */
    const struct mapping *file;    /* that `data` lies in, once it is part of a checkpoint */
    bool loaded;                   /* a loader has taken it */
};

/* The tensors of one file. */
struct tensor_list {
    struct tensor *items;
    size_t count;
};

/* Values are stored in blocks; a plain type's block is one value. {0} for TENSOR_OTHER. */
struct tensor_block {
    size_t values, bytes;
};

struct tensor_block tensor_block(enum tensor_type type);

/* For the readers: sets `count`, and `size` if the type is known. False if either overflows. */
bool tensor_measure(struct tensor *tensor);

/* Decodes `count` values, which are whole blocks, wherever they lie. */
void tensor_decode_blocks(enum tensor_type type, const void *bytes, size_t count, float *out);

/* Decodes `count` values from `first` on. For block types, both are whole blocks. */
void tensor_decode(const struct tensor *tensor, size_t first, size_t count, float *out);

/* The same for a few values of a checkpoint's tensor, which stay out of resident memory. */
void tensor_fetch(const struct tensor *tensor, size_t first, size_t count, float *out);
