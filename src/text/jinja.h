/* As much of Jinja as chat templates need for one turn without tools, set up as transformers sets
 * it up. Whatever else a template would run is refused by name; a branch that is not taken may hold
 * any expression. Time and memory are bounded, and today is always 26 July 2024. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* Appends the text. `variables` is an object without floats, which is left as it is. */
bool jinja_render(struct str template, const json_t *variables, struct buffer *out,
                  struct error *err);
