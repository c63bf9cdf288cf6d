#include "ops/precision.h"

#include <string.h>

const char *const precision_names[] = {"f32", "int16", "int8", "f16", NULL};

const struct precision_traits precisions[] = {
    [PRECISION_F32] = {.weight_bytes = 4, .speed = 0.5, .is_exact = true},
    [PRECISION_INT16] = {.weight_bytes = 2, .speed = 1, .is_exact = true},
    [PRECISION_INT8] = {.weight_bytes = 1, .speed = 1, .is_exact = false},
    [PRECISION_F16] = {.weight_bytes = 2, .speed = 1, .is_exact = true},
};

bool precision_from_name(const char *name, enum precision *out)
{
    for (int i = 0; name && precision_names[i]; i++)
        if (strcmp(precision_names[i], name) == 0) {
            *out = (enum precision)i;
            return true;
        }
    return false;
}
