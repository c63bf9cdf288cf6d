#include "server/keys.h"

#include "base/file.h"
#include "base/mem.h"

#include <ctype.h>
#include <openssl/crypto.h>

enum { FILE_LIMIT = 1 << 20 };

const char *const scope_names[] = {"ask", "review", "admin", NULL};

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

bool keys_add(struct keys *keys, struct str key, unsigned scopes, const char *source,
              struct error *err)
{
    key = trimmed(key);
    if (key.length == 0)
        return fail(err, ERR_INPUT, "%s is empty", source);
    for (size_t i = 0; i < key.length; i++)
        if (!isgraph((unsigned char)key.data[i]))
            return fail(err, ERR_INPUT, "%s: a key must be printable ASCII with no spaces", source);
    if (!mem_reserve(&keys->list, &keys->capacity, keys->count + 1, sizeof *keys->list, err))
        return false;
    keys->list[keys->count].scopes = scopes;
    return digest_key(&keys->list[keys->count++].digest, key, err);
}

/* Takes from `rest` all before the first separator, and that too. */
static struct str take_word(struct str *rest, struct str separators)
{
    struct str word = {rest->data};

    while (word.length < rest->length && !str_has(separators, rest->data[word.length]))
        word.length++;

    size_t taken = word.length + (word.length < rest->length);
    *rest = trimmed((struct str){rest->data + taken, rest->length - taken});
    return word;
}

static bool add_line(struct keys *keys, struct str line, const char *source, struct error *err)
{
    struct str key = take_word(&line, STR(" \t"));
    unsigned scopes = line.length > 0 ? 0 : SCOPE_BIT(SCOPE_ASK);

    while (line.length > 0) {
        struct str name = take_word(&line, STR(", \t"));
        int scope = 0;

        while (scope_names[scope] && !str_is(name, scope_names[scope]))
            scope++;
        if (!scope_names[scope])
            return fail(
                err, ERR_INPUT,
                "%s: a key must be printable ASCII with no spaces, and only the scopes ask, "
                "review and admin may follow it",
                source);
        scopes |= SCOPE_BIT(scope);
    }
    return keys_add(keys, key, scopes, source, err);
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
        if (key.length > 0 && key.data[0] != '#' && !add_line(keys, key, source, err))
            return false;
        line += length;
        line += *line == '\r';
        line += *line == '\n';
    }
    if (keys->count == before)
        return fail(err, ERR_INPUT, "%s holds no key; it should have one a line", path);
    return true;
}

bool keys_find(const struct keys *keys, struct str key, unsigned *scopes, struct error *err)
{
    struct digest given;

    *scopes = 0;
    if (!digest_key(&given, key, err))
        return false;
    for (size_t i = 0; i < keys->count; i++)
        *scopes |= keys->list[i].scopes *
                   (CRYPTO_memcmp(given.hex, keys->list[i].digest.hex, sizeof given.hex - 1) == 0);
    return true;
}

void keys_cleanup(struct keys *keys)
{
    mem_free(keys->list);
    *keys = (struct keys){0};
}
