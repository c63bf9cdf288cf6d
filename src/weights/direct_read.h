/* Reads parts of mapped files past the system's cache, which they would only flush. The disk then
 * writes straight into our memory, in whole blocks. */
#pragma once

#include "base/file.h"
#include "base/numbers.h"

enum { DIRECT_READ_BLOCK = 4096 };

struct file_range {
    const struct mapping *file;
    size_t offset, size;
};

/* The bytes that are read before the range's own, and all that are read. */
static inline size_t direct_read_lead(struct file_range range)
{
    return range.offset % DIRECT_READ_BLOCK;
}

static inline size_t direct_read_room(struct file_range range)
{
    return round_up(direct_read_lead(range) + range.size, DIRECT_READ_BLOCK);
}

/* Starts as {0}. */
struct direct_files {
    struct direct_file *items;
    size_t count, capacity;
};

/* Adding a file again does nothing. */
bool direct_files_add(struct direct_files *files, const struct mapping *file, struct error *err);
void direct_files_cleanup(struct direct_files *files);

/* From a file that was added, into room that starts at a whole block. Gives 0, ENODATA if the file
 * ends too soon, or another errno. Safe from any thread. */
int direct_read(const struct direct_files *files, struct file_range range, void *out);
