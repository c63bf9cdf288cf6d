/* HTML as a stream of events from libxml2, at a bounded cost. No tree is built. */
#pragma once

#include "base/error.h"
#include "base/str.h"

/* Names are in lower case. `attributes` is NULL, or pairs of a name and a value that end with a
 * NULL name; a value may be NULL. Elements are closed in the reverse order of their opening. */
struct html_reader {
    void (*open)(void *context, struct str name, const char **attributes);
    void (*close)(void *context);
    void (*text)(void *context, struct str text);
    void (*comment)(void *context, struct str text);
    void *context;
};

/* Adds its cost to `*steps`, so that the strings of one state share one limit. */
bool html_parse(struct str html, const struct html_reader *reader, size_t *steps,
                struct error *err);
