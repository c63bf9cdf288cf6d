/* CSV and TSV, as spreadsheets and help desks export them. A record is a JSON array of strings. */
#pragma once

#include "base/json.h"
#include "rows/lines.h"

#include <csv.h>

/* Starts as {0}. */
struct table {
    json_t *header;
    char delimiter; /* 0 for a single column, in which commas are text */
    bool doubtful;  /* a line above the header has as many cells, so it may be a row of data */
    struct csv_parser parser;
};

/* Reads up to the header: the first record that has a cell like one of `names`. What is above it,
 * such as a title, is skipped, and the delimiter is the one that splits it into the most cells. */
bool table_open(struct table *table, struct lines *lines, const char *const *names, size_t count,
                struct error *err);

/* The next record that is not blank, with a cell for each column, and the line that it opens on. */
enum read_status table_next(struct table *table, struct lines *lines, json_t **out, size_t *line,
                            struct error *err);

void table_cleanup(struct table *table);

/* Appends a cell, quoted if need be, that a spreadsheet will not run as a formula. */
void table_write_cell(struct buffer *out, struct str text, char delimiter);
