#include "hub/verify.h"

#include "base/file.h"
#include "base/mem.h"
#include "hub/source.h"
#include "weights/digest.h"

#include <openssl/evp.h>

bool verify_is_hash(const char *text)
{
    return hub_is_hex(text, sizeof(struct digest) - 1) || hub_is_hex(text, COMMIT_LENGTH);
}

/* The id that Git gives a file's content. */
static bool git_hash(const char *path, struct digest *out, struct error *err)
{
    CLEANUP(mapping) struct mapping file = {0};
    unsigned char bytes[20];
    char header[32];

    if (!file_map(path, &file, err))
        return false;

    int length = snprintf(header, sizeof header, "blob %zu", file.size);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && EVP_DigestInit_ex(context, EVP_sha1(), NULL) &&
              EVP_DigestUpdate(context, header, (size_t)length + 1) &&
              EVP_DigestUpdate(context, file.data, file.size) &&
              EVP_DigestFinal_ex(context, bytes, NULL);

    EVP_MD_CTX_free(context);
    for (size_t i = 0; ok && i < sizeof bytes; i++)
        snprintf(out->hex + 2 * i, 3, "%02x", bytes[i]);
    return ok || fail(err, ERR_IO, "cannot hash %s", path);
}

bool verify_file(const char *path, const char *hash, const char *cache_dir, bool *intact,
                 struct error *err)
{
    struct digest_file_stamp stamp;
    struct digest digest;
    bool ok = strlen(hash) == COMMIT_LENGTH
                  ? git_hash(path, &digest, err)
                  : digest_file_stamp(path, &stamp, err) &&
                        digest_file(path, &stamp, cache_dir, &digest, err);

    *intact = ok && strcmp(digest.hex, hash) == 0;
    return ok;
}
