/* One record of CSV or TSV, split into cells and written back by libcsv. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <csv.h>

enum { MAX_COLUMNS = 16384 };

struct record {
    struct csv_parser *parser;
    json_t *cells;
    bool ended;       /* else it is inside quotes, and goes on in the next line */
    bool stray_quote; /* text follows a closing quote; the cells stop there */
    bool too_wide;    /* the cells stop at MAX_COLUMNS */
    bool not_utf8;
    bool bare_quote; /* the cell at hand has a quote, and did not open with one */
    bool out_of_memory;
};

/* Release it with csv_free(). */
void record_parser_init(struct csv_parser *parser);

/* Starts a record, in place of an earlier one or {0}. With the delimiter 0, it has one cell. */
void record_begin(struct record *record, struct csv_parser *parser, char delimiter, bool quoting);
bool record_add_line(struct record *record, struct str line, struct error *err);
void record_cleanup(struct record *record);

/* The number of cells up to the last that is not empty. */
size_t record_filled_width(const json_t *cells);

/* Appends a cell, quoted if need be, that a spreadsheet will not run as a formula. */
void record_write_cell(struct buffer *out, struct str text, char delimiter);
