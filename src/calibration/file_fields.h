/* The kinds of value in a calibration file, read in the manner of base/fields.h. */
#pragma once

#include "base/arena.h"
#include "base/fields.h"

/* Keeps every logit far inside a float's range. */
#define LARGEST_WEIGHT 1e12

/* Rejects any other key. */
struct fields fields_known(const json_t *object, const char *place, const char *const *keys,
                           struct error *err);

/* An absent key is an empty list. */
const json_t *field_list(struct fields *f, const char *key, size_t least, size_t most);
void field_names(struct fields *f, const char *key, size_t least, size_t most, const char **names);

/* These give NULL for an absent key. */
const float *field_numbers(struct fields *f, const char *key, size_t count, struct arena *arena);
const float *field_matrix(struct fields *f, const char *key, size_t rows, size_t columns,
                          struct arena *arena);
