/* A chat model's own Jinja template. */
#pragma once

#include "base/buffer.h"
#include "family/family.h"

/* Leaves `out` empty for a model without one. */
bool chat_template_read(struct buffer *out, const struct model_files *files, struct error *err);
