/* Rows of weights that are read straight from a checkpoint's tensors. */
#pragma once

#include "weights/tensor.h"

#include <stdbool.h>
#include <stdint.h>

enum { SOURCE_PARTS = 4 };

/* `rows` rows, of which row r starts at value first + r * row_step. */
struct source_part {
    const struct tensor *tensor;
    size_t rows, first, row_step;
    size_t value_step;         /* 1, or a stored row's length for a transposed matrix */
    const uint32_t *row_order; /* as in struct linear_part */
};

struct source {
    size_t cols;
    struct source_part parts[SOURCE_PARTS]; /* stacked; unused ones have no tensor */
};

/* The decode() of a struct row_source whose context is a struct source. */
void source_decode(const void *source, size_t row, float *out);

/* The same for a table: one plain part, of which few rows are read. */
void source_look_up(const void *source, size_t row, float *out);

/* The bytes of its tensors. */
size_t source_size(const struct source *source);

/* Its release(): lets the system drop them from this process's resident memory. */
void source_release(const void *source);
