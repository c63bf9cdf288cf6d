/* Rows as JSON objects: one on each line, indented, or in a list. Each is cut out of the text
 * before it is parsed, so that a list of any length takes little memory and a bad row fails only
 * itself. */
#pragma once

#include "rows/lines.h"
#include "rows/row.h"

/* Starts as {0}. */
struct json_rows {
    bool by_brackets; /* a row ends where its brackets close, not with its line */
    bool in_list;
    size_t items;
};

/* A comment, or the fence that a chat model puts around a file. */
bool json_rows_is_remark(struct str line);

/* Whether a file that opens with this line is JSON. `expected`: its name or its use says so. */
bool json_rows_open(struct json_rows *reader, struct str first_line, bool expected);

/* A row that is not an object gets the record {"input": its text}. */
enum read_status json_rows_next(struct json_rows *reader, struct lines *lines, struct row *row,
                                struct error *err);
