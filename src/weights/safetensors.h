/* The safetensors format: a JSON header, then the tensors end to end. */
#pragma once

#include "base/arena.h"
#include "weights/tensor.h"

/* The tensors point into `bytes`. `name` opens each error message. */
bool safetensors_parse(struct str bytes, const char *name, struct tensor_list *out,
                       struct arena *arena, struct error *err);
