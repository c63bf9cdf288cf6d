/* What --questions names: a file, or else a built-in set such as "moderation". */
#pragma once

#include "base/json.h"

/* The caller releases the result. */
json_t *questions_file_read(const char *name, struct error *err);
