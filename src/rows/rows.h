/* A user's rows, one at a time: JSON Lines, CSV or TSV. docs/rows.md says what is accepted.
 *
 *     CLEANUP(rows) struct rows *rows = rows_open(path, &options, err);
 *     CLEANUP(row) struct row row = {0};
 *     while ((status = rows_next(rows, &row, err)) == READ_OK)
 *         use(row.state); */
#pragma once

#include "base/json.h"
#include "base/mem.h"
#include "rows/lines.h"

struct row_options {
    /* With none, it is "state", "text", "message" or "body". With several,
     * the state is an object of them. */
    const char *const *text_columns;
    size_t text_column_count;
    bool stateless; /* the rows are JSON Lines of any shape */
};

struct row {
    size_t line;
    json_t *record; /* an object, or a table's cells; NULL if a bad row could not be parsed */
    json_t *state;
};

/* "-" is standard input. The options must outlive the result. */
struct rows *rows_open(const char *path, const struct row_options *options, struct error *err);

/* The same on a stream, which stays the caller's. `name` opens each message. */
struct rows *rows_open_stream(FILE *stream, const char *name, const struct row_options *options,
                              struct error *err);
void rows_destroy(struct rows *rows);
DEFINE_CLEANUP(rows)

/* Replaces `row`, which starts as {0}. A READ_BAD error says only the cause: see row_blame(). */
enum read_status rows_next(struct rows *rows, struct row *row, struct error *err);
void row_cleanup(struct row *row);

const char *rows_name(const struct rows *rows);
size_t rows_bytes_read(const struct rows *rows);
bool rows_have_byte_order_mark(const struct rows *rows);

/* Puts the file's name and the line before a message. */
void row_blame(const char *name, size_t line, struct error *err);

/* A table's column names, or NULL for JSON Lines; and its delimiter. */
const json_t *rows_header(const struct rows *rows);
char rows_delimiter(const struct rows *rows);

/* A column of a table, or a key in JSON Lines. */
struct column {
    struct str name;
    size_t index;
    bool found;  /* a key may be in any row, so it always is */
    bool given;  /* by a flag */
    bool warned; /* of a number that stays text */
};

/* Fails if several columns have the name. */
bool rows_find_column(const struct rows *rows, struct str name, struct column *out,
                      struct error *err);
json_t *row_cell(const struct row *row, const struct column *column);
