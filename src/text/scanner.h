/* Walks a large JSON text without building it, which would take ten times its size. Small values
 * and escapes are still left to jansson. The first problem is remembered and ends every loop.
 *
 *     for (scan_open(&s, '{'); scan_more(&s, '}');) {
 *         struct str key = scan_key(&s);
 *         ...read one value...
 *     }
 *     return s.ok;
 */
#pragma once

#include "base/json.h"

struct scanner {
    struct str text;
    size_t at;
    struct error *err;
    bool ok;
    bool opened;          /* the last thing read was a bracket, so no comma is due */
    json_t *unescaped[2]; /* the latest strings that held escapes */
};

struct scanner scanner_of(struct str text, size_t at, struct error *err);
void scanner_cleanup(struct scanner *s);

/* The next character that is not white space, or NUL at the end. */
char scan_peek(struct scanner *s);

void scan_open(struct scanner *s, char bracket);
bool scan_more(struct scanner *s, char closing);

/* Around and between the two items of an array. */
void scan_expect(struct scanner *s, char c);

/* A string lasts until the second one after it is read. */
struct str scan_string(struct scanner *s);
struct str scan_key(struct scanner *s);

double scan_number(struct scanner *s);

/* Passes over any value, checking only its brackets, and gives where it starts. */
size_t scan_skip(struct scanner *s);

/* Any value, as a new reference. */
json_t *scan_value(struct scanner *s);

void scan_end(struct scanner *s);
