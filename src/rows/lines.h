/* The lines of a text file, however they end: in LF, CRLF or CR. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

/* The most in one line or one row: as much as in one request. */
enum { MAX_ROW_BYTES = 32 << 20 };

enum read_status {
    READ_OK,
    READ_END,
    READ_BAD,    /* this line or row has the error; the next can be read */
    READ_FAILED, /* nothing more can */
};

struct lines {
    FILE *stream;
    struct buffer text; /* the latest line, without its ending or a byte order mark */
    size_t number;      /* its number, from 1 */
    size_t bytes;       /* in all the lines so far */
    bool marked;        /* one of them had a byte order mark */
    bool after_return, unfinished, held;
};

enum read_status lines_next(struct lines *lines, struct error *err);

/* As lines_next(), past any that hold only white space. */
enum read_status lines_next_filled(struct lines *lines, struct error *err);

/* Makes the next read give the same line again. */
void lines_hold(struct lines *lines);

struct str str_trimmed(struct str text);
