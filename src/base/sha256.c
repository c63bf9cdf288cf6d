#include "base/sha256.h"

#include "base/mem.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdio.h>

struct sha256 sha256_begin(void)
{
    struct sha256 hash = {EVP_MD_CTX_new()};

    if (hash.context && !EVP_DigestInit_ex(hash.context, EVP_sha256(), NULL))
        sha256_cleanup(&hash);
    return hash;
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t size)
{
    if (hash->context && !EVP_DigestUpdate(hash->context, bytes, size))
        sha256_cleanup(hash);
}

void sha256_add_field(struct sha256 *hash, struct str field)
{
    char length[24];

    sha256_add(hash, length, (size_t)snprintf(length, sizeof length, "%zu:", field.length));
    sha256_add(hash, field.data, field.length);
}

bool sha256_end(struct sha256 *hash, struct digest *out, struct error *err)
{
    unsigned char bytes[32];
    bool ok = hash->context && EVP_DigestFinal_ex(hash->context, bytes, NULL);

    sha256_cleanup(hash);
    if (!ok)
        return fail(err, ERR_MEMORY, "out of memory while hashing");
    *out = (struct digest){0};
    for (size_t i = 0; i < 2 * sizeof bytes; i++)
        out->hex[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return true;
}

void sha256_cleanup(struct sha256 *hash)
{
    EVP_MD_CTX_free(hash->context);
    hash->context = NULL;
}

bool sha256_file(const char *path, struct digest *out, struct error *err)
{
    FILE *stream = fopen(path, "rbe");

    if (!stream)
        return fail(err, ERR_IO, "cannot open %s: %s", path, strerror(errno));

    CLEANUP(sha256) struct sha256 hash = sha256_begin();
    char piece[65536];
    size_t size;

    while ((size = fread(piece, 1, sizeof piece, stream)) > 0)
        sha256_add(&hash, piece, size);

    int problem = ferror(stream) ? errno : 0;
    fclose(stream);
    if (problem)
        return fail(err, ERR_IO, "cannot read %s: %s", path, strerror(problem));
    return sha256_end(&hash, out, err);
}
