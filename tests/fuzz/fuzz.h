/* Each target defines fuzz(). It may refuse any input, but must not crash, leak or break a check.
 */
#pragma once

#include "base/mem.h"
#include "base/str.h"
#include "text/tokenizer.h"
#include "weights/tensor.h"

#undef NDEBUG
#include <assert.h>
#include <stdint.h>

void fuzz(struct str input);

/* Checks that a refusal has a kind and a message that can go into JSON. */
void expect_explained(const struct error *err);

/* Checks that the tensors lie within the file, and decodes each one's first and last block. */
void expect_inside(struct tensor_list tensors, struct str file);

/* Checks that every id is in range, and that plain text gives no control token but the unknown. */
void expect_encodes(const struct tokenizer *tokenizer, struct str text);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
