#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

/* Messages quote users' bytes and may be cut short, yet must fit in a JSON string. */
static void replace_invalid_utf8(char *text)
{
    while (*text) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &code);

        if (size < 0)
            *text++ = '?';
        else
            text += size;
    }
}

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    char message[sizeof err->message] = ""; /* an argument may be the old message */
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    replace_invalid_utf8(message);
    memcpy(err->message, message, sizeof message);
    err->kind = kind;
}

void error_prefix(struct error *err, const char *format, ...)
{
    char context[sizeof err->message / 2];
    va_list args;

    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    error_set(err, err->kind, "%s: %s", context, err->message);
}
