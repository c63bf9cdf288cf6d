/* How options are put to a model that reads them as language. */
#pragma once

#include "api/question.h"
#include "base/buffer.h"

/* Writes `report_fraud` as "report fraud". */
void wording_write_name(struct buffer *out, struct str name);

/* "name: description", or whichever of the two says something: a level's name is just its index. */
void wording_write_option(struct buffer *out, const struct question *question, size_t index,
                          void (*write_content)(struct buffer *out, const struct content *content));
