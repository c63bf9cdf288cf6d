/* Messages for the operator, a line each on standard error. Safe from any thread. */
#pragma once

#include "base/error.h"
#include "base/str.h"

enum log_format { LOG_TEXT, LOG_JSON };

/* For the whole process, as standard error is. */
void log_set_format(enum log_format format);

/* For the daemon: from now on, lines that standard error cannot take are dropped and counted.
 * Starts a thread. */
bool log_never_wait(struct error *err);

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* A text, which may be a user's, or where that is zeroed a number. */
struct log_field {
    const char *name;
    struct str text;
    double number;
};

/* A line for machines too: name=value pairs, or the keys of a JSON object. An empty text or a
 * number of 0 is left out, and a text of over 2,000 bytes ends in an ellipsis. */
void log_event(const char *event, const struct log_field *fields, size_t count);
