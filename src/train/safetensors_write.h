#pragma once

#include "weights/tensor.h"

/* Writes each tensor's name, type_name, shape and data. One that lies in a `file` is copied without
 * becoming resident. `name` goes into an error. */
bool safetensors_write(FILE *stream, const char *name, const struct tensor *tensors, size_t count,
                       struct error *err);
