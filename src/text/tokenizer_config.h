/* What transformers' tokenizer classes change in a tokenizer.json, given tokenizer_config.json. */
#pragma once

#include "base/json.h"

/* Edits `top`, the top level of a tokenizer.json. `config` may be NULL. */
bool tokenizer_config_apply(json_t *top, const json_t *config, const char *class_name,
                            struct error *err);
