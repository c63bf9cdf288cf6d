/* Finds a table's header, and with it the delimiter. */
#pragma once

#include "rows/lines.h"
#include "rows/record.h"

/* Starts as {0}. */
struct table_header {
    json_t *names;
    char delimiter; /* 0 for a single column, in which commas are text */
    size_t line;
    size_t title_line; /* of a line above that has the name too, and fewer cells; or 0 */
    bool doubtful;     /* a line above has as many cells, so this may be a row of data */
    bool not_utf8, too_wide;
};

/* Reads up to the header: the first record that has a cell like one of `names`. What is above it,
 * such as a title, is skipped, and the delimiter is the one that splits it into the most cells. */
bool table_header_read(struct table_header *header, struct lines *lines, struct csv_parser *parser,
                       const char *const *names, size_t count, struct error *err);
void table_header_cleanup(struct table_header *header);
