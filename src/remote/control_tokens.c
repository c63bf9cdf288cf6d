#include "remote/control_tokens.h"

#include "base/mem.h"
#include "base/numbers.h"

#include <stdio.h>

enum { MAX_TOKEN_BYTES = 64 };

/* Common in users' text, and a turn marker of no model. */
static bool is_html_tag(struct str name)
{
    static const char tags[] = " a b blockquote body caption code div em footer h1 h2 h3 h4 h5 h6 "
                               "html i iframe li ol span strong sub sup u ul td th tr table tbody "
                               "tfoot thead ";
    char word[MAX_TOKEN_BYTES + 3];
    size_t slash = str_starts_with(name, STR("/"));

    snprintf(word, sizeof word, " %.*s ", (int)(name.length - slash), name.data + slash);
    return strstr(tags, word);
}

/* <|im_end|>, <start_of_turn>, <｜User｜>. `rest` follows the opening bracket. */
static bool closes_angled(struct str rest)
{
    bool barred = str_starts_with(rest, STR("|")) || str_starts_with(rest, STR("｜"));

    for (size_t i = 0; i < rest.length; i++) {
        if (rest.data[i] == '>')
            return i > 0 && !is_html_tag((struct str){rest.data, i});
        if (rest.data[i] == '<' || (rest.data[i] == ' ' && !barred))
            return false;
    }
    return false;
}

/* The bytes before `closing`, if they are one word. Else none. */
static struct str word_before(struct str rest, struct str closing)
{
    const char *end = memmem(rest.data, rest.length, closing.data, closing.length);
    struct str word = {rest.data, end ? (size_t)(end - rest.data) : 0};

    return str_has(word, ' ') || str_has(word, '[') ? STR("") : word;
}

static bool is_made_of(struct str word, struct str characters)
{
    for (size_t i = 0; i < word.length; i++)
        if (!str_has(characters, word.data[i]))
            return false;
    return word.length > 0;
}

/* People write [urgent], [BUG-12] and [~kim] all the time, so only these shapes count: [/INST],
 * [gMASK], [|assistant|], [@BOS@], [unused9], [UNUSED_TOKEN_146], [control_8] and [e~[. */
static bool closes_square(struct str rest)
{
    static const char *const numbered[] = {"unused", "UNUSED_TOKEN_", "control_", "PAD"};
    struct str word = word_before(rest, STR("]"));

    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        size_t length = strlen(numbered[i]);

        if (str_starts_with(word, str_of(numbered[i])) &&
            is_made_of((struct str){word.data + length, word.length - length}, STR("0123456789")))
            return true;
    }
    return is_made_of(word, STR("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/")) ||
           str_ends_with(word, STR("MASK")) || str_starts_with(rest, STR("e~[")) ||
           (word.length > 2 && str_has(STR("|@"), word.data[0]) &&
            word.data[word.length - 1] == word.data[0]);
}

static bool closes_minimax(struct str rest) /* ]~b] and ]~!b[ */
{
    return str_starts_with(rest, STR("~b]")) || str_starts_with(rest, STR("~!b["));
}

static bool closes_triangle(struct str rest) /* ◁think▷ */
{
    return word_before(rest, STR("▷")).length > 0;
}

static bool closes_chevron(struct str rest) /* 〈|EOS|〉 */
{
    return str_starts_with(rest, STR("|"));
}

/* The bytes of the opening bracket if the text starts with a control token's shape, else 0. */
static size_t opening_bracket(struct str text)
{
    static const struct {
        const char *bracket;
        bool (*closes)(struct str rest);
    } shapes[] = {
        {"<", closes_angled},   {"[", closes_square},       {"]", closes_minimax},
        {"◁", closes_triangle}, {"\u3008", closes_chevron}, {"\u2329", closes_chevron},
    };

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (text.data[0] != shapes[i].bracket[0] ||
            !str_starts_with(text, str_of(shapes[i].bracket)))
            continue;

        size_t length = strlen(shapes[i].bracket);
        struct str rest = {text.data + length, min_size(text.length - length, MAX_TOKEN_BYTES - 1)};

        return shapes[i].closes(rest) ? length : 0;
    }
    return 0;
}

void control_tokens_write_inert(struct buffer *out, struct str text)
{
    size_t written = 0;

    for (size_t at = 0; at < text.length; at++) {
        size_t bracket = opening_bracket((struct str){text.data + at, text.length - at});

        if (bracket > 0) {
            buffer_add(out, (struct str){text.data + written, at + bracket - written});
            buffer_add_char(out, ' ');
            written = at + bracket;
        }
    }
    buffer_add(out, (struct str){text.data + written, text.length - written});
}
