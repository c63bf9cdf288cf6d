#include "clean/html_detect.h"

#include "clean/ascii.h"
#include "clean/html_elements.h"

struct html_tag {
    struct str name; /* empty if the bracket opens no tag */
    bool is_end;
};

/* `text` follows a "<". */
static struct html_tag read_tag(struct str text)
{
    bool is_end = ascii_at(text, 0) == '/';
    struct str rest = ascii_from(text, is_end);
    size_t end = 0;
    char c;

    while (c = ascii_at(rest, end),
           ascii_is_letter(c) || (end > 0 && (ascii_is_digit(c) || c == ':' || c == '-')))
        end++;
    if (!ascii_is_space(c) && c != '>' && !(c == '/' && ascii_at(rest, end + 1) != '/'))
        end = 0;
    return (struct html_tag){{rest.data, end}, is_end};
}

static bool opens_document(struct str text)
{
    if (ascii_starts_with(text, "<?xml")) {
        ascii_take_until(&text, '>');
        text = ascii_trim(text);
    }
    if (ascii_starts_with(text, "<!doctype html"))
        return true;
    return ascii_at(text, 0) == '<' && str_has(text, '/') &&
           ascii_is(read_tag(ascii_from(text, 1)).name, "html|head|body|meta");
}

/* Signs for and against. "Loose" text lies outside every element. */
struct html_signs {
    size_t depth;
    size_t end_tags, line_tags, unknown_tags, loose_newlines;
    bool is_prose_about_tags, is_markdown;
};

static void weigh_text(struct html_signs *s, struct str text)
{
    struct str inner = ascii_trim(text);
    size_t newlines = 0;

    if (inner.length == 0)
        return;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] != '\n') {
            newlines *= ascii_is_space(text.data[i]);
            s->is_markdown |= s->depth == 0 && text.data[i] == '`';
            continue;
        }

        struct str line = ascii_from(text, i + 1);

        s->is_markdown |= str_starts_with(line, STR("```")) || str_starts_with(line, STR("##")) ||
                          (s->depth == 0 && ++newlines == 2);
        s->loose_newlines +=
            s->depth == 0 && line.data > inner.data && line.data < inner.data + inner.length;
    }
}

static void weigh_tag(struct html_signs *s, struct html_tag tag, struct str before)
{
    enum html_layout layout = html_layout_of(tag.name);
    bool is_line = layout >= HTML_BREAK && layout <= HTML_CELL;
    bool is_empty = layout >= HTML_EMPTY && layout <= HTML_RULE;

    if (layout == HTML_UNKNOWN) { /* Office's <o:p> and custom elements say nothing either way */
        s->unknown_tags += !ascii_has_any(tag.name, ":-");
        return;
    }
    if (is_line && s->line_tags++ == 0 && s->depth == 0) { /* as in "use <br> for a new line" */
        struct str words = ascii_trim_end(before);
        char last = ascii_at(words, words.length - 1);

        s->is_prose_about_tags = words.length < before.length
                                     ? last && !ascii_is_among(last, ".,!?")
                                     : ascii_is_among(last, "\"'(=");
    }
    s->is_markdown |= ascii_is(tag.name, "details"); /* mail programs do not show it */
    s->end_tags += tag.is_end;
    if (tag.is_end)
        s->depth -= s->depth > 0 && !is_empty;
    else
        s->depth += !is_empty;
}

/* Takes `rest` past the end of a comment. */
static void skip_comment(struct str *rest)
{
    while (rest->length > 0 && !str_ends_with(ascii_take_until(rest, '>'), STR("--")))
        continue;
}

bool html_detect(struct str text)
{
    struct html_signs s = {0};
    size_t breaks = 0;

    if (!str_has(text, '<') || !str_has(text, '>'))
        return false;
    text = ascii_trim(str_without_bom(text));
    if (opens_document(text))
        return true;
    for (struct str rest = text; rest.length > 0 && !s.is_markdown && !s.is_prose_about_tags;) {
        struct str before = ascii_take_until(&rest, '<');
        struct html_tag tag = read_tag(rest);

        weigh_text(&s, before);
        if (str_starts_with(rest, STR("!--"))) {
            skip_comment(&rest);
        } else if (tag.name.length > 0) {
            weigh_tag(&s, tag, before);
            breaks += ascii_is(tag.name, "br|p");
            ascii_take_until(&rest, '>');
        }
    }

    bool opens_with_tag = text.data[0] == '<' && s.end_tags > 0 && s.loose_newlines == 0;
    bool has_lines = s.line_tags > s.loose_newlines && s.end_tags + breaks > 0;

    return !s.is_markdown && !s.is_prose_about_tags && s.unknown_tags * 10 <= s.end_tags &&
           (opens_with_tag || has_lines);
}

bool html_has_markup(struct str text)
{
    for (size_t i = 0; i < text.length; i++) {
        struct str rest = ascii_from(text, i + 1);
        char next = ascii_at(rest, 0);

        if (text.data[i] == '&' && (next == '#' || ascii_is_letter(next)))
            return true;
        if (text.data[i] == '<' &&
            (next == '!' || html_layout_of(read_tag(rest).name) != HTML_UNKNOWN))
            return true;
    }
    return false;
}
