/* Errors are worded where they are understood and reported once, at the edge.
 *
 *     if (width % heads != 0)
 *         return fail(err, ERR_MODEL, "%s: heads must divide width", path);
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

enum error_kind {
    ERR_NONE,
    ERR_MEMORY,
    ERR_IO,            /* a file, a socket or a download */
    ERR_USAGE,         /* the command line */
    ERR_INPUT,         /* a user's file: config, calibration, rows */
    ERR_MODEL,         /* a model's files */
    ERR_REQUEST,       /* a request that cannot be answered as it stands */
    ERR_UNKNOWN_MODEL, /* a name that is not served */
    ERR_TOO_LONG,      /* more tokens than fit or are allowed */
    ERR_REFUSED,       /* an answer has a reason that its profile refuses on */
    ERR_BUSY,          /* the queue is full */
    ERR_DEADLINE,
    ERR_CANCELLED,
    ERR_REMOTE, /* another server failed as a model */
    ERR_DEVICE, /* a GPU is absent, full or lost */
};

struct error {
    enum error_kind kind;
    char message[768]; /* always valid UTF-8 */
};

void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the message. */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* These give NULL, which is also false, so that any function can return them. */
#define fail(...) (error_set(__VA_ARGS__), NULL)
#define fail_within(...) (error_prefix(__VA_ARGS__), NULL)
