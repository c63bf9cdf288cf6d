/* The rows of CSV and TSV, as spreadsheets and help desks export them: where each ends, and whether
 * it fits the header. A row's record is a JSON array of strings, one for each column. */
#pragma once

#include "rows/header.h"
#include "rows/row.h"

/* Starts as {0}. The caller sets `name` and, once it is open, `text_column`. */
struct table {
    const char *name;
    size_t text_column; /* the first that has the text */
    struct table_header header;
    struct csv_parser parser;
    size_t
        unclosed_until; /* a quote was followed to this line in vain, so none is followed again */
    size_t split_from, split_to; /* lines that may be the pieces of one row */
    size_t undelimited_until; /* no line up to this one has a delimiter, so none ends a split row */
    size_t short_rows, full_rows, long_rows; /* read so far, by their cells against the header */
    size_t breaks_in_cells;                  /* so far; a spreadsheet starts no row at them */
    size_t warnings;
};

bool table_open(struct table *table, struct lines *lines, const char *const *names, size_t count,
                struct error *err);

/* The next row that is not blank. */
enum read_status table_next(struct table *table, struct lines *lines, struct row *row,
                            struct error *err);

void table_cleanup(struct table *table);
