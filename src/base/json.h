/* jansson, set up our way: allocation through base/mem.h, and errors that name the place. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#include <jansson.h>

/* Call once, before any thread starts. Afterwards free json_dumps()'s result with mem_free(). */
void json_setup(void);

/* CLEANUP(json) json_t *value = ...; */
static inline void json_cleanup(json_t **value)
{
    json_decref(*value);
}

/* Use this for json_loadb(). If memory runs out, it gives NULL and the problem's text is empty. */
json_t *json_load_text(struct str text, size_t flags, json_error_t *problem);

/* The values in JSON text, nested ones included, counted without parsing it. */
size_t json_count_values(struct str text);

/* Parses a file's text; `name` and `kind` go into the error. A leading BOM is skipped and a
 * repeated key refused. */
json_t *json_parse(struct str text, const char *name, enum error_kind kind, struct error *err);

/* Reads and parses a file of at most 256 MiB. "-" is standard input. */
json_t *json_read(const char *path, enum error_kind kind, struct error *err);

/* Whether an array holds this string. False for any other value. */
bool json_has_string(const json_t *array, struct str text);

/* A string's bytes; empty for any other value. */
static inline struct str json_str(const json_t *value)
{
    return json_is_string(value) ? (struct str){json_string_value(value), json_string_length(value)}
                                 : STR("");
}
