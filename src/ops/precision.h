/* The number formats of matrix products. All else is f32. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum precision { PRECISION_F32, PRECISION_INT16, PRECISION_INT8, PRECISION_F16 };
enum { PRECISION_COUNT = PRECISION_INT8 + 1 }; /* of the CPU's; f16 is for GPUs */

struct precision_traits {
    size_t weight_bytes;
    double speed;  /* that can be counted on, beside int16's */
    bool is_exact; /* its probabilities are within 0.005 of f32's */
};

extern const char *const precision_names[]; /* ends in NULL */
extern const struct precision_traits precisions[];

bool precision_from_name(const char *name, enum precision *out);
