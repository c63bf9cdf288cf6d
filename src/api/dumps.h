/* JSON as Python writes it, which is the form that the models were trained on. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* These append what Python's json.dumps(value, ensure_ascii=False) gives. */
void dumps_string(struct buffer *out, struct str text);
void dumps_real(struct buffer *out, double value);
void dumps_value(struct buffer *out, const json_t *value);
