/* SHA-256, as lower-case hex. A failure of the library is remembered and reported at the end. */
#pragma once

#include "base/error.h"
#include "base/str.h"

struct digest {
    char hex[65];
};

struct sha256 {
    void *context; /* NULL after a failure */
};

struct sha256 sha256_begin(void);
void sha256_add(struct sha256 *hash, const void *bytes, size_t size);

/* Adds the length too, so that ("ab", "c") and ("a", "bc") differ. */
void sha256_add_field(struct sha256 *hash, struct str field);

/* Also releases the hash. */
bool sha256_end(struct sha256 *hash, struct digest *out, struct error *err);
void sha256_cleanup(struct sha256 *hash);

bool sha256_file(const char *path, struct digest *out, struct error *err);
