/* Which of a row's columns are its state. */
#pragma once

#include "rows/row.h"

/* Starts as {0}. The caller sets the first three. */
struct state_columns {
    const char *file;
    const char *const *names; /* from --text-column, or with a count of 0 the usual ones */
    size_t count;
    struct column *columns; /* for a table's usual ones, the first is the one that it has */
    bool usual;
    bool state_is_text; /* a column "state" has held more than a status would */
};

/* Settles `names`, by which a table's header is known. */
void state_columns_init(struct state_columns *wanted);

/* `header` is NULL if the rows are objects. */
bool state_columns_find(struct state_columns *wanted, const json_t *header, struct error *err);
void state_columns_cleanup(struct state_columns *wanted);

/* Sets row->state. */
bool state_columns_read(struct state_columns *wanted, struct row *row, struct error *err);
