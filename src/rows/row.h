/* One row of a user's file, and its cells by name. */
#pragma once

#include "base/json.h"

/* Starts as {0}. */
struct row {
    size_t line;
    size_t item;      /* its place in a JSON list, from 1; else 0 */
    size_t sheet_row; /* a table's row as a spreadsheet numbers it; else 0 */
    json_t *record;   /* an object, or a table's cells. Even a bad row has its content here */
    json_t *state;
    bool half_character; /* it is bad only for half of a surrogate pair, as in a cut emoji */
};

void row_cleanup(struct row *row);

/* Puts the row's place before a message. */
void row_locate(const struct row *row, struct error *err);

/* Puts a file's name and a line before a message. */
void row_blame(const char *name, size_t line, struct error *err);

/* A column of a table, or a key of an object. */
struct column {
    struct str name;
    const json_t *header; /* NULL for a key */
    size_t index;         /* of the first that has the name */
    bool repeated;
    bool found;  /* a key may be in any row, so it always is */
    bool given;  /* by a flag */
    bool warned; /* of a number that stays text */
};

/* Names match as label_names_alike() has it. These fail if several match, and none exactly. */
bool column_find(struct column *out, const json_t *header, struct str name, struct error *err);
bool row_find_key(json_t **out, json_t *object, struct str name, struct error *err);

/* The row's value in a column, or NULL, for the caller to release. That of a repeated column is a
 * list of its cells that are not empty. */
bool row_value(json_t **out, const struct row *row, const struct column *column, struct error *err);
