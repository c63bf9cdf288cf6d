#include "text/wordpiece.h"

#include "text/unicode.h"

static size_t count_characters(struct str text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.length; i++)
        count += !utf8_continues(text.data[i]);
    return count;
}

/* The longest piece that spells the prefix and a start of `*rest`, which loses that start. */
static int32_t take_piece(const struct vocabulary *vocabulary, struct str prefix, struct str *rest)
{
    char spelling[WORDPIECE_MAX_PREFIX + 4 * WORDPIECE_MAX_CHARACTERS];

    memcpy(spelling, prefix.data, prefix.length);
    memcpy(spelling + prefix.length, rest->data, rest->length);
    for (size_t end = rest->length; end > 0; utf8_previous(*rest, &end)) {
        int32_t id = vocabulary_find_plain(vocabulary, (struct str){spelling, prefix.length + end});

        if (id >= 0) {
            *rest = text_between(*rest, end, rest->length);
            return id;
        }
    }
    return -1;
}

bool wordpiece_encode(const struct wordpiece *model, const struct vocabulary *vocabulary,
                      struct str word, struct tokens *out, struct error *err)
{
    int32_t ids[WORDPIECE_MAX_CHARACTERS];
    size_t count = 0;

    if (count_characters(word) > model->max_characters)
        return tokens_add(out, &model->unknown, 1, err);
    for (; word.length > 0; count++) {
        ids[count] = take_piece(vocabulary, str_of(count > 0 ? model->prefix : ""), &word);
        if (ids[count] < 0)
            return tokens_add(out, &model->unknown, 1, err);
    }
    return tokens_add(out, ids, count, err);
}
