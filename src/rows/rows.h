/* A user's rows, one at a time: JSON, CSV or TSV. docs/rows.md says what is accepted.
 *
 *     CLEANUP(rows) struct rows *rows = rows_open(path, &options, err);
 *     CLEANUP(row) struct row row = {0};
 *     while ((status = rows_next(rows, &row, err)) == READ_OK)
 *         use(row.state); */
#pragma once

#include "base/mem.h"
#include "rows/lines.h"
#include "rows/row.h"

struct row_options {
    /* With none, it is "text", "message", "body" or "state". With several,
     * the state is an object of them. */
    const char *const *text_columns;
    size_t text_column_count;
    const char *encoding; /* as iconv names it; NULL for UTF-8 */
    bool stateless;       /* the rows are JSON objects of any shape */
};

/* "-" is standard input. The options must outlive the result. */
struct rows *rows_open(const char *path, const struct row_options *options, struct error *err);

/* The same on a stream, which stays the caller's. `name` opens each message. */
struct rows *rows_open_stream(FILE *stream, const char *name, const struct row_options *options,
                              struct error *err);
void rows_destroy(struct rows *rows);
DEFINE_CLEANUP(rows)

/* Replaces `row`, which starts as {0}. A READ_BAD error says only the cause: see row_locate(). */
enum read_status rows_next(struct rows *rows, struct row *row, struct error *err);

const char *rows_name(const struct rows *rows);
size_t rows_bytes_read(const struct rows *rows);

/* Whether a copy in UTF-8 should open with one: the rows did, or had another encoding. */
bool rows_need_byte_order_mark(const struct rows *rows);

/* A table's column names, or NULL for JSON; and its delimiter. */
const json_t *rows_header(const struct rows *rows);
char rows_delimiter(const struct rows *rows);
