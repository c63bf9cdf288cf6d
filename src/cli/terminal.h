/* Output for people. */
#pragma once

#include "base/json.h"
#include "base/size_text.h"

#include <stdint.h>
#include <stdio.h>

/* Prints a user's text with control characters made harmless, padded or shortened with an
 * ellipsis to `columns` cells (0: as it is). */
void terminal_print(FILE *stream, struct str text, size_t columns);

/* The cells that terminal_print() needs for it. */
size_t terminal_columns(struct str text);

/* A bar of `columns` cells, filled to `share`. */
void terminal_print_bar(FILE *stream, double share, size_t columns);

/* For --json: prints a value on standard output and releases it. NULL stands for one that could
 * not be built. */
bool terminal_print_json(json_t *value, struct error *err);

/* Progress on standard error: a bar on a terminal, else a rare line. done == total ends it.
 * A total of 0 is one that is not known yet. */
void terminal_progress_bytes(const char *label, uint64_t done, uint64_t total);
void terminal_progress_rows(const char *label, uint64_t done, uint64_t total);
