/* JSON as indented text, as render_value() in KnowLine's server writes it:
 *
 *     {"to": "Ann", "tags": ["late", true]}        to: Ann
 *                                                  tags:
 *                                                    - late
 *                                                    - True
 */
#pragma once

#include "api/question.h"
#include "base/buffer.h"

/* A string stays as it is. */
void knowline_write_content(struct buffer *out, const struct content *content);
