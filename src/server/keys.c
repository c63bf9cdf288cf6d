#include "server/keys.h"

#include "base/file.h"
#include "base/mem.h"

#include <ctype.h>
#include <openssl/crypto.h>

enum { FILE_LIMIT = 1 << 20 };

static struct str trimmed(struct str s)
{
    while (s.length > 0 && isspace((unsigned char)s.data[0]))
        s = (struct str){s.data + 1, s.length - 1};
    while (s.length > 0 && isspace((unsigned char)s.data[s.length - 1]))
        s.length--;
    return s;
}

static bool digest_key(struct digest *out, struct str key, struct error *err)
{
    struct sha256 hash = sha256_begin();

    key = trimmed(key);
    sha256_add(&hash, key.data, key.length);
    return sha256_end(&hash, out, err);
}

bool keys_add(struct keys *keys, struct str key, const char *source, struct error *err)
{
    key = trimmed(key);
    if (key.length == 0)
        return fail(err, ERR_INPUT, "%s is empty", source);
    for (size_t i = 0; i < key.length; i++)
        if (!isgraph((unsigned char)key.data[i]))
            return fail(err, ERR_INPUT, "%s: a key must be printable ASCII with no spaces", source);
    return mem_reserve(&keys->digests, &keys->capacity, keys->count + 1, sizeof *keys->digests,
                       err) &&
           digest_key(&keys->digests[keys->count++], key, err);
}

bool keys_add_file(struct keys *keys, const char *path, struct error *err)
{
    CLEANUP(buffer) struct buffer file = {0};
    size_t before = keys->count;

    if (!file_read(path, FILE_LIMIT, &file, err))
        return false;

    struct str text = buffer_str(&file);
    if (memchr(text.data, '\0', text.length))
        return fail(err, ERR_INPUT, "%s is UTF-16 or not text; save it as UTF-8", path);

    const char *line = str_without_bom(text).data;
    for (size_t number = 1; *line; number++) {
        size_t length = strcspn(line, "\r\n");
        struct str key = trimmed((struct str){line, length});
        char source[512];

        snprintf(source, sizeof source, "%s, line %zu", path, number);
        if (key.length > 0 && key.data[0] != '#' && !keys_add(keys, key, source, err))
            return false;
        line += length;
        line += *line == '\r';
        line += *line == '\n';
    }
    if (keys->count == before)
        return fail(err, ERR_INPUT, "%s holds no key; it should have one a line", path);
    return true;
}

bool keys_find(const struct keys *keys, struct str key, bool *found, struct error *err)
{
    struct digest given;

    *found = false;
    if (!digest_key(&given, key, err))
        return false;
    for (size_t i = 0; i < keys->count; i++)
        *found |= CRYPTO_memcmp(given.hex, keys->digests[i].hex, sizeof given.hex - 1) == 0;
    return true;
}

void keys_cleanup(struct keys *keys)
{
    mem_free(keys->digests);
    *keys = (struct keys){0};
}
