/* Output for people. */
#pragma once

#include "base/json.h"

#include <stdint.h>
#include <stdio.h>

/* Prints a user's text with control characters made harmless, padded or shortened with an
 * ellipsis to `columns` cells (0: as it is). */
void print_text(FILE *stream, struct str text, size_t columns);

/* The cells that print_text() needs for it. */
size_t text_columns(struct str text);

/* A bar of `columns` cells, filled to `share`. */
void print_bar(FILE *stream, double share, size_t columns);

/* For --json: prints a value on standard output and releases it. NULL stands for one that could
 * not be built. */
bool print_json_value(json_t *value, struct error *err);

/* Such as "990 MB". */
struct size_text {
    char text[16];
};

struct size_text size_text(uint64_t bytes);

/* Progress on standard error: a bar on a terminal, else a rare line. done == total ends it.
 * A total of 0 is one that is not known yet. */
void progress_bytes(const char *label, uint64_t done, uint64_t total);
void progress_rows(const char *label, uint64_t done, uint64_t total);
