/* The SHA-256 of a large file, remembered for as long as the file does not change. */
#pragma once

#include "base/sha256.h"

/* Differs once a file has been written to or replaced. */
struct digest_file_stamp {
    char text[112];
};

bool digest_file_stamp(const char *path, struct digest_file_stamp *out, struct error *err);

/* Fails if the file no longer has that stamp. `cache_dir` may be NULL or read-only. */
bool digest_file(const char *path, const struct digest_file_stamp *stamp, const char *cache_dir,
                 struct digest *out, struct error *err);
