#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(2, 0) static void write_line(const char *label, const char *format, va_list args)
{
    char message[2048];

    vsnprintf(message, sizeof message, format, args);
    for (char *c = message; *c; c++) /* quoted text must not start a line or drive a terminal */
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = ' ';
    fprintf(stderr, "umpire: %s%s\n", label, message);
}

void log_info(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line("", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line("warning: ", format, args);
    va_end(args);
}

void log_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line("error: ", format, args);
    va_end(args);
}
