/* The lines of a text file, however they end: in LF, CRLF or CR. What was read since the start of
 * the row is kept, so a reader can look ahead and go back, even in a pipe:
 *
 *     struct line_place back = lines->place;
 *     lines_next(lines, err);
 *     lines->place = back; */
#pragma once

#include "rows/text_input.h"

enum read_status {
    READ_OK,
    READ_END,
    READ_BAD,    /* this line or row has the error; the next can be read */
    READ_FAILED, /* nothing more can */
};

struct line_place {
    size_t at;   /* in the bytes that are kept */
    size_t line; /* of the latest byte, from 1 */
    bool within; /* that byte did not end its line */
};

struct lines {
    struct text_input input;
    struct buffer kept; /* with every line ending as one LF */
    struct line_place place;
    struct line_place start; /* of the row */
    struct str text; /* the latest line, without ending or byte order mark; until the next read */
    size_t bytes;    /* read so far */
    bool marked;     /* a line had a byte order mark */
    bool after_return;
};

/* A line that is too long is READ_BAD, and `text` is its opening. */
enum read_status lines_next(struct lines *lines, struct error *err);

/* Starts a row at the next line that holds more than white space, and reads that line. */
enum read_status lines_start_row(struct lines *lines, struct error *err);

/* Starts a row here. Earlier places are no longer valid. */
void lines_forget(struct lines *lines);

/* The bytes from the start of the row to here. */
struct str lines_row_text(const struct lines *lines);

/* The next byte, or EOF, after which lines_check() tells the end from a failure. */
int lines_byte(struct lines *lines);
bool lines_check(const struct lines *lines, struct error *err);

/* Sets the error for a row of more than MAX_ROW_BYTES, and gives the part of it that is kept. */
struct str lines_too_long(struct str text, struct error *err);

void lines_cleanup(struct lines *lines);

struct str str_trimmed(struct str text);
