#include "base/buffer.h"

#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>

/* Gives the place for `length` more bytes, already counted and terminated. */
static char *extend(struct buffer *b, size_t length)
{
    struct error ignored;

    if (b->failed || !mem_reserve(&b->data, &b->capacity, b->length + length + 1, 1, &ignored)) {
        b->failed = true;
        return NULL;
    }
    b->length += length;
    b->data[b->length] = '\0';
    return b->data + b->length - length;
}

void buffer_add(struct buffer *b, struct str text)
{
    char *place = extend(b, text.length);

    if (place && text.length > 0)
        memcpy(place, text.data, text.length);
}

void buffer_add_char(struct buffer *b, char c)
{
    buffer_add(b, (struct str){&c, 1});
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *place = extend(b, length);
    if (place) {
        va_start(args, format);
        vsnprintf(place, length + 1, format, args);
        va_end(args);
    }
}

void buffer_clear(struct buffer *b)
{
    b->length = 0;
    if (b->data)
        b->data[0] = '\0';
}

bool buffer_check(const struct buffer *b, struct error *err)
{
    if (b->failed)
        return fail(err, ERR_MEMORY, "out of memory");
    return true;
}

struct str buffer_str(const struct buffer *b)
{
    return (struct str){b->data ? b->data : "", b->length};
}

void buffer_cleanup(struct buffer *b)
{
    mem_free(b->data);
    *b = (struct buffer){0};
}
