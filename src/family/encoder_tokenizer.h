/* An encoder's tokenizer as transformers' AutoTokenizer builds it from a folder. */
#pragma once

#include "family/family.h"
#include "net/encoder.h"

struct encoder_tokens {
    int32_t cls, sep;
    bool is_roberta; /* a pair's texts have two separators between them, and are one segment */
    bool overridden; /* tokenizer_config.json changed how tokenizer.json treats a text */
};

/* Sets model->tokenizer. */
bool encoder_tokenizer_load(struct model *model, const char *folder, const struct encoder *body,
                            struct encoder_tokens *out, struct error *err);
