/* The encoders that a config.json of transformers can name. */
#pragma once

#include "net/encoder.h"

/* Loads the one that "model_type" names. Its tensors may have the prefix that transformers gives a
 * body under a head, or none. */
bool architectures_load(struct encoder *body, struct fields *config, struct loader *l,
                        struct pass_limits *limits);

/* The same under a prefix of the caller's, unless that is NULL. */
bool architectures_load_under(struct encoder *body, const char *prefix, struct fields *config,
                              struct loader *l, struct pass_limits *limits);

bool architectures_include(const json_t *config);
