/* Whole files: read, mapped, or written so that a reader never sees half of one. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

bool file_exists(const char *path);
bool folder_exists(const char *path);

/* Makes a folder and those above it. */
bool folder_create(const char *path, struct error *err);

/* Appends a file to `out`, refusing one of more than `limit` bytes. "-" is standard input. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err);

/* Writes and flushes. `name` goes into the error. */
bool stream_write(FILE *stream, const char *name, struct str content, struct error *err);

struct mapping {
    const void *data; /* NULL for an empty file */
    size_t size;
    int fd; /* open while there is data */
};

bool file_map(const char *path, struct mapping *out, struct error *err);
void mapping_cleanup(struct mapping *mapping);

/* Copies some of its bytes without making them resident. Touching them can map 2 MB. */
bool mapping_copy(const struct mapping *mapping, const void *bytes, size_t size, void *out);

/* A file that takes its name only when committed; cleanup removes one that was not, and the
 * next draft of that name removes one that a killed run left. A device or a pipe is written
 * directly. */
struct draft {
    FILE *stream;
    char *path, *temporary;
    int mode; /* that it gets when committed, or -1 for the one that it has */
};

bool draft_open(struct draft *draft, const char *path, struct error *err);
bool draft_commit(struct draft *draft, struct error *err);
void draft_cleanup(struct draft *draft);

/* Writes `content` through a draft. */
bool file_write(const char *path, struct str content, struct error *err);

/* The same two, for output that holds text from the file `input`. Nobody
 * can read the output who cannot read that file; if it is "-" or a pipe, only the owner can. */
bool draft_open_private(struct draft *draft, const char *path, const char *input,
                        struct error *err);
bool file_write_private(const char *path, struct str content, const char *input, struct error *err);
