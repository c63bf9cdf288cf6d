/* A view of f32 rows. It owns nothing and is passed by value. */
#pragma once

#include <stddef.h>

struct mat {
    float *data;
    size_t rows, cols;
    size_t stride; /* floats from one row to the next */
};

static inline struct mat mat_of(float *data, size_t rows, size_t cols)
{
    return (struct mat){data, rows, cols, cols};
}

static inline float *mat_row(struct mat m, size_t row)
{
    return m.data + row * m.stride;
}

static inline struct mat mat_rows(struct mat m, size_t first, size_t count)
{
    return (struct mat){mat_row(m, first), count, m.cols, m.stride};
}

static inline struct mat mat_cols(struct mat m, size_t first, size_t count)
{
    return (struct mat){m.data + first, m.rows, count, m.stride};
}

/* The floats from its first to its last. */
static inline size_t mat_extent(struct mat m)
{
    return m.rows > 0 ? (m.rows - 1) * m.stride + m.cols : 0;
}

/* For rows in the host's memory; a pass's go through ops_mean_rows(). */
static inline void mat_mean_rows(float *out, struct mat x)
{
    for (size_t c = 0; c < x.cols; c++)
        out[c] = 0;
    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < x.cols; c++)
            out[c] += mat_row(x, r)[c];
    for (size_t c = 0; x.rows > 0 && c < x.cols; c++)
        out[c] /= (float)x.rows;
}
