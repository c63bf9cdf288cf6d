/* Loads tensors as weights/loader.h does, under a prefix, and lists where each one went. Training
 * walks the list to find the weights and to save them under their names. */
#pragma once

#include "weights/loader.h"

struct parameter {
    const struct tensor *tensor; /* its name and shape in the checkpoint */

    /* One of these holds it. Of a linear that stacks several, it is the rows from `first_row`. */
    struct linear *linear;
    const struct row_source *table;
    const float *values;
    size_t first_row;

    size_t depth; /* 0 among the embeddings, 1 in the first layer, and so on */
    const struct parameter *previous;
};

struct parameters {
    struct loader *loader;
    const char *prefix;           /* of every name, such as "bert." */
    const struct parameter *last; /* the list, newest first */
    size_t depth;                 /* of those that follow */
};

/* The names that follow begin with the prefix, then this. */
#define parameters_scope(list, format, ...) \
    loader_scope((list)->loader, "%s" format, (list)->prefix __VA_OPT__(, ) __VA_ARGS__)

float *parameters_floats(struct parameters *list, const char *name, size_t count);
void parameters_table(struct parameters *list, struct row_source *table, const char *name,
                      size_t rows, size_t cols);
void parameters_norm(struct parameters *list, struct norm *w, const char *name, size_t width,
                     struct norm_spec spec);
void parameters_linear(struct parameters *list, struct linear *w, const struct linear_spec *spec);
void parameters_dense(struct parameters *list, struct linear *w, const char *name, size_t outputs,
                      size_t inputs, enum bias bias);
