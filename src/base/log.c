#include "base/log.h"

#include "base/log_output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <utf8proc.h>

enum { TEXT_LIMIT = 2000, LINE_BYTES = 8192, FIELD_BYTES = TEXT_LIMIT + 128 };

static atomic_bool as_json;

/* Built on the stack and written at once, so that logging cannot fail and lines do not mix. */
struct line {
    char text[LINE_BYTES];
    size_t length;
    bool json;
};

void log_set_format(enum log_format format)
{
    as_json = format == LOG_JSON;
}

PRINTF_LIKE(2, 3) static void add(struct line *line, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    line->length +=
        (size_t)vsnprintf(line->text + line->length, LINE_BYTES - line->length, format, args);
    va_end(args);
}

/* Quoted text must not start a line or drive a terminal. */
static bool is_control(utf8proc_int32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

static void add_text(struct line *line, struct str text, bool quoted)
{
    size_t end = line->length + TEXT_LIMIT, at = 0;

    add(line, "%s", quoted ? "\"" : "");
    while (at < text.length && line->length < end) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.length - at), &code);

        if (size < 0)
            add(line, "?");
        else if (is_control(code) && quoted)
            add(line, "\\u%04x", code);
        else if (is_control(code))
            add(line, " ");
        else
            add(line, "%s%.*s", quoted && (code == '"' || code == '\\') ? "\\" : "", (int)size,
                text.data + at);
        at += size < 0 ? 1 : (size_t)size;
    }
    add(line, "%s%s", at < text.length ? "…" : "", quoted ? "\"" : "");
}

static bool is_bare_word(struct str text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || strchr("\"\\=", text.data[i]))
            return false;
    return true;
}

static void add_field(struct line *line, const struct log_field *field)
{
    if ((field->text.length == 0 && field->number == 0) || line->length + FIELD_BYTES > LINE_BYTES)
        return;
    add(line, line->json ? ",\"%s\":" : " %s=", field->name);
    if (field->text.data)
        add_text(line, field->text, line->json || !is_bare_word(field->text));
    else
        add(line, "%.12g", field->number);
}

static void add_time(struct line *line)
{
    struct timespec now;
    struct tm utc;
    char text[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    add(line, "\"time\":\"%s.%03ldZ\"", text, now.tv_nsec / 1000000);
}

static void write_line(const char *level, const char *message, const struct log_field *fields,
                       size_t count)
{
    struct line line = {.json = as_json};

    if (line.json) {
        add(&line, "{");
        add_time(&line);
        add(&line, ",\"level\":\"%s\",\"message\":", level);
    } else if (strcmp(level, "info") == 0) {
        add(&line, "umpire: ");
    } else {
        add(&line, "umpire: %s: ", level);
    }
    add_text(&line, str_of(message), line.json);
    for (size_t i = 0; i < count; i++)
        add_field(&line, &fields[i]);
    add(&line, "%s\n", line.json ? "}" : "");
    log_output_write((struct str){line.text, line.length});
}

PRINTF_LIKE(2, 0) static void write_message(const char *level, const char *format, va_list args)
{
    char message[2048];

    vsnprintf(message, sizeof message, format, args);
    write_line(level, message, NULL, 0);
}

void log_info(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_message("info", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_message("warning", format, args);
    va_end(args);
}

void log_error(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_message("error", format, args);
    va_end(args);
}

void log_event(const char *event, const struct log_field *fields, size_t count)
{
    write_line("info", event, fields, count);
}

static void report_dropped(uint64_t lines)
{
    log_warning("dropped %" PRIu64 " lines while the log could not be written", lines);
}

bool log_never_wait(struct error *err)
{
    return log_output_start_queue(report_dropped, err);
}
