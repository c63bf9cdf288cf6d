/* A growing string. Running out of memory is remembered, so check once, at the end.
 *
 *     CLEANUP(buffer) struct buffer b = {0};
 *     buffer_printf(&b, "level %zu: ", level);
 *     buffer_add(&b, description);
 *     return buffer_check(&b, err) && use(buffer_str(&b));
 */
#pragma once

#include "base/error.h"
#include "base/str.h"

struct buffer {
    char *data; /* NUL-terminated once anything was added */
    size_t length, capacity;
    bool failed;
};

void buffer_add(struct buffer *b, struct str text);
void buffer_add_char(struct buffer *b, char c);
void buffer_printf(struct buffer *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Empties the buffer and keeps its room. */
void buffer_clear(struct buffer *b);

bool buffer_check(const struct buffer *b, struct error *err);
struct str buffer_str(const struct buffer *b);
void buffer_cleanup(struct buffer *b);
