#include "text/charsmap.h"

#include "text/unicode.h"

#include <openssl/evp.h>

enum { MAX_BASE64 = 16 << 20, MAX_GRAPHEME = 5 /* bytes; a longer one goes by character */ };

/* The table is the trie's size, a darts-clone double array, then NUL-terminated replacements. */
struct charsmap {
    const uint8_t *units;
    size_t unit_count;
    struct str replacements;
    uint8_t table[];
};

static uint32_t read_u32(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

struct charsmap *charsmap_create(struct str base64, struct error *err)
{
    CLEANUP(charsmap) struct charsmap *map = mem_alloc(1, sizeof *map + base64.length + 4, err);

    if (!map)
        return NULL;

    int size = base64.length > MAX_BASE64
                   ? -1
                   : EVP_DecodeBlock(map->table, (const uint8_t *)base64.data, (int)base64.length);
    size_t end = 4 + (size_t)read_u32(map->table);

    if (size < 0 || end > (size_t)size)
        return fail(err, ERR_MODEL, "\"precompiled_charsmap\" is damaged");
    map->units = map->table + 4;
    map->unit_count = end / 4 - 1;
    map->replacements = (struct str){(char *)map->table + end, (size_t)size - end};
    if (!utf8_is_valid(map->replacements))
        return fail(err, ERR_MODEL, "\"precompiled_charsmap\" holds text that is not UTF-8");
    return TAKE(map);
}

void charsmap_destroy(struct charsmap *map)
{
    mem_free(map);
}

static uint32_t unit_at(const struct charsmap *map, size_t index)
{
    return index < map->unit_count ? read_u32(map->units + 4 * index) : 0;
}

static uint32_t unit_offset(uint32_t unit)
{
    return (unit >> 10) << ((unit & 0x200) >> 6);
}

/* Appends the replacement of the text's shortest listed prefix, if there is one. */
static bool replace(const struct charsmap *map, struct str text, struct buffer *out)
{
    size_t node = unit_offset(unit_at(map, 0));

    for (size_t i = 0; i < text.length && text.data[i]; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        uint32_t unit = unit_at(map, node ^ byte);

        if ((unit & 0x800000ff) != byte)
            return false;
        node ^= byte ^ unit_offset(unit);
        if (unit & 0x100) {
            size_t at = unit_at(map, node) & 0x7fffffff;

            if (at >= map->replacements.length || utf8_continues(map->replacements.data[at]))
                return false;
            buffer_add(out, str_of(map->replacements.data + at));
            return true;
        }
    }
    return false;
}

static void add_grapheme(const struct charsmap *map, struct str grapheme, struct buffer *out)
{
    if (grapheme.length <= MAX_GRAPHEME && replace(map, grapheme, out))
        return;
    for (size_t at = 0, end = 0; at < grapheme.length; at = end) {
        utf8_next(grapheme, &end);
        if (!replace(map, text_between(grapheme, at, end), out))
            buffer_add(out, text_between(grapheme, at, end));
    }
}

void charsmap_apply(const struct charsmap *map, struct str text, struct buffer *out)
{
    int32_t previous = 0, state = 0;
    size_t start = 0;

    for (size_t at = 0, end = 0; at < text.length; at = end) {
        int32_t code = utf8_next(text, &end);

        if (at > 0 && utf8proc_grapheme_break_stateful(previous, code, &state)) {
            add_grapheme(map, text_between(text, start, at), out);
            start = at;
        }
        previous = code;
    }
    add_grapheme(map, text_between(text, start, text.length), out);
}
