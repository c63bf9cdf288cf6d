/* What goes into a statement, and what comes out. */
#pragma once

#include "base/str.h"

#include <stdint.h>

enum db_type { DB_NULL, DB_INTEGER, DB_REAL, DB_TEXT, DB_BLOB };

/* A number that was read is in both fields; a NULL reads as 0 and "". */
struct db_value {
    enum db_type type;
    int64_t integer;
    double real;
    struct str bytes; /* NUL-terminated if it was read. A text is UTF-8 and holds no NUL */
};

static inline struct db_value db_integer(int64_t value)
{
    return (struct db_value){DB_INTEGER, .integer = value};
}

static inline struct db_value db_real(double value)
{
    return (struct db_value){DB_REAL, .real = value};
}

static inline struct db_value db_str(struct str text)
{
    return (struct db_value){DB_TEXT, .bytes = text.data ? text : STR("")};
}

/* NULL gives SQL's NULL. */
static inline struct db_value db_text(const char *text)
{
    return text ? db_str(str_of(text)) : (struct db_value){DB_NULL};
}

static inline struct db_value db_blob(struct str bytes)
{
    return (struct db_value){DB_BLOB, .bytes = bytes.data ? bytes : STR("")};
}

/* The values of $1, $2 and so on. */
struct db_args {
    const struct db_value *values;
    size_t count;
};

enum { DB_MAX_ARGS = 24 };

#define DB_ARGS(...)                                    \
    ((struct db_args){(struct db_value[]){__VA_ARGS__}, \
                      sizeof((struct db_value[]){__VA_ARGS__}) / sizeof(struct db_value)})
#define DB_NO_ARGS ((struct db_args){0})

struct db_rows {
    struct db_value *values;
    size_t count, columns;
};

static inline const struct db_value *db_row(const struct db_rows *rows, size_t row)
{
    return rows->values + row * rows->columns;
}

enum db_durability {
    DB_DURABLE,
    DB_QUICK,   /* survives kill -9, but in SQLite maybe not a loss of power */
    DB_LOSABLE, /* PostgreSQL does not wait for its disk, and may lose it in a crash */
};
