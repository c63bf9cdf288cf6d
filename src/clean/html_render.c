#include "clean/html_render.h"

#include "base/mem.h"
#include "clean/ascii.h"
#include "clean/character.h"
#include "clean/history.h"
#include "clean/html_elements.h"
#include "clean/html_parse.h"
#include "clean/html_style.h"
#include "clean/invisible.h"

enum { PHRASE_WORDS = 3 };

/* An open element, with what it inherits. */
struct html_box {
    enum html_layout layout;
    enum line_mark mark;
    unsigned hiding; /* enum html_hiding */
    unsigned items;  /* so far, in a numbered list */
    bool is_pre, is_code;
    bool shows_tags; /* as a browser does in a <textarea>, though libxml2 parses them */
};

struct html_renderer {
    struct html_page *page;
    bool show_hidden, is_out_of_memory;
    struct html_box *boxes, top;
    size_t depth, capacity;
    struct buffer code;   /* of the open script or style sheet */
    struct buffer asides; /* words that are on no page, to follow the text */

    /* What is owed before the next character, and dropped if none comes. */
    size_t newlines;
    bool space, cell, bullet;
    unsigned number;
};

static void html_renderer_cleanup(struct html_renderer *r)
{
    mem_free(r->boxes);
    buffer_cleanup(&r->code);
    buffer_cleanup(&r->asides);
}

static bool is_shown(const struct html_renderer *r)
{
    return !r->top.hiding || r->show_hidden;
}

static void pay_spacing(struct html_renderer *r)
{
    struct buffer *text = &r->page->text, *marks = &r->page->line_marks;

    if (text->length == 0)
        buffer_add_char(marks, (char)r->top.mark);
    else if (r->newlines > 0)
        for (size_t i = 0; i < r->newlines && i < 2; i++) {
            buffer_add_char(text, '\n');
            buffer_add_char(marks, (char)r->top.mark);
        }
    else if (r->cell || r->space)
        buffer_add(text, r->cell ? STR(" | ") : STR(" "));
    if (r->bullet && r->number > 0)
        buffer_printf(text, "%u. ", r->number);
    else if (r->bullet)
        buffer_add(text, STR("- "));
    r->newlines = 0;
    r->space = r->cell = r->bullet = false;
}

/* Browsers read the references &#128; to &#159; as Windows-1252. */
static void add_character(struct html_renderer *r, ucs4_t code)
{
    static const uint16_t windows[] = u"€\xfffd‚ƒ„…†‡ˆ‰Š‹Œ\xfffdŽ\xfffd\xfffd‘’“”•–—˜™š›œ\xfffdžŸ";
    uint8_t bytes[4];

    if (code >= 0x80 && code < 0xa0)
        code = windows[code - 0x80];
    pay_spacing(r);
    buffer_add(&r->page->text,
               (struct str){(char *)bytes, (size_t)u8_uctomb(bytes, code, sizeof bytes)});
}

static void add_text(void *context, struct str text)
{
    struct html_renderer *r = context;

    if (r->top.is_code) {
        buffer_add(&r->code, text);
        return;
    }
    if (!is_shown(r)) {
        r->page->has_hidden_text |= !invisible_is_all(text);
        r->space |= r->top.hiding == HTML_HIDING_NO_SIZE && ascii_trim(text).length == 0;
        return;
    }
    for (size_t at = 0; at < text.length;) {
        ucs4_t code = character_next(text, &at);
        bool is_space = code == 0xa0 || (code < 0x80 && ascii_is_space((char)code));

        if (!is_space)
            add_character(r, code);
        else if (!r->top.is_pre)
            r->space = true;
        else if (code == '\n')
            r->newlines++;
        else if (code != '\r')
            add_character(r, code == '\t' ? code : ' ');
    }
}

static void add_aside(struct html_renderer *r, struct str words)
{
    if (invisible_is_all(words))
        return;
    r->page->has_hidden_text |= !r->show_hidden;
    if (r->show_hidden) {
        buffer_add_char(&r->asides, '\n');
        buffer_add(&r->asides, ascii_trim(words));
    }
}

static bool is_plain_word(struct str word)
{
    word = ascii_strip(word, ".,!?\"'");
    for (size_t i = 0; i < word.length; i++)
        if ((unsigned char)word.data[i] < 0x80 && !ascii_is_letter(word.data[i]) &&
            word.data[i] != '\'')
            return false;
    return word.length > 0;
}

/* Keeps the runs of plain words in some code. Those of a style sheet's "@media" are its own. */
static void add_phrases(struct html_renderer *r, struct str code)
{
    struct str run = code;
    size_t words = 0;
    bool is_rule = false;

    if (r->top.shows_tags) {
        add_aside(r, code);
        return;
    }
    for (size_t at = 0, start = 0; at <= code.length; at++) {
        bool ends_run = at == code.length || ascii_is_among(code.data[at], "{}()<>;");

        if (!ends_run && !ascii_is_space(code.data[at]))
            continue;

        struct str word = {code.data + start, at - start};

        start = at + 1;
        if (is_plain_word(word)) {
            run.data = words++ == 0 ? word.data : run.data;
            run.length = (size_t)(word.data - run.data) + word.length;
        } else if (word.length > 0) {
            ends_run = true;
        }
        if (!ends_run)
            continue;
        if (words >= PHRASE_WORDS && !is_rule)
            add_aside(r, run);
        words = 0;
        is_rule = ascii_is(word, "@media");
    }
}

/* A comment is on no page, but a site that shows its users' tags shows it too. Those that programs
 * write to each other count as code. */
static void add_comment(void *context, struct str text)
{
    if (ascii_starts_with(text, "[if |[endif|doctype html|xml version|startfragment|endfragment"))
        add_phrases(context, text);
    else
        add_aside(context, text);
}

static bool is_made_up(struct str name)
{
    return html_layout_of(name) == HTML_UNKNOWN && !ascii_has_any(name, ":-");
}

/* The parser drops what stands in an end tag, as in </some more words>. */
static void add_end_tag_words(struct html_renderer *r, struct str html)
{
    while (html.length > 0) {
        ascii_take_until(&html, '<');
        if (ascii_at(html, 0) != '/')
            continue;

        struct str inside = ascii_trim(ascii_from(ascii_take_until(&html, '>'), 1)), rest = inside;

        if (is_made_up(ascii_take_word(&rest)) || rest.length > 0)
            add_aside(r, inside);
    }
}

static struct str attribute(const char **attributes, const char *name)
{
    for (; attributes && attributes[0]; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return str_of(attributes[1] ? attributes[1] : "");
    return (struct str){0};
}

/* Words in a tag, as in <p title="some more words"> or <some more words>. */
static void add_tag_words(struct html_renderer *r, struct str name, const char **attributes)
{
    const char **start = attributes;
    size_t bare = 0;

    for (; attributes && attributes[0]; attributes += 2)
        if (!attributes[1] || !attributes[1][0])
            bare += !ascii_is(str_of(attributes[0]), "alt|class|style|hidden|nowrap");
        else if (str_is(name, "input") && ascii_is(str_of(attributes[0]), "value|placeholder"))
            add_aside(r, str_of(attributes[1]));
        else if (r->top.shows_tags ||
                 !ascii_is(str_of(attributes[0]), "alt|class|style|content|face|rel"))
            add_phrases(r, str_of(attributes[1]));
    if (bare < 2 && !(is_made_up(name) && !r->top.is_code))
        return;
    add_aside(r, name);
    for (; r->show_hidden && start && start[0]; start += 2)
        buffer_printf(&r->asides, " %s", start[0]);
}

/* How Gmail, Apple Mail, Thunderbird, Outlook, Yahoo and Proton mark the parts of a reply. */
static enum line_mark mark_of(struct str name, const char **attributes, enum line_mark inherited)
{
    struct str classes = attribute(attributes, "class"), id = attribute(attributes, "id");

    if (inherited == LINE_QUOTED || !attributes)
        return inherited;
    if (str_is(name, "blockquote") && (ascii_is(attribute(attributes, "type"), "cite") ||
                                       ascii_has_phrase(classes, "gmail_quote")))
        return LINE_QUOTED;
    if (ascii_has_phrase(classes, "yahoo_quoted|protonmail_quote"))
        return LINE_QUOTED;
    if (ascii_has_phrase(classes, "gmail_attr|moz-cite-prefix"))
        return LINE_NEAR_QUOTE;
    if (ascii_has_phrase(classes, "gmail_quote"))
        return LINE_IN_QUOTE_BOX;
    if (ascii_has_phrase(id, "divrplyfwdmsg"))
        return LINE_REPLY_HEADER;
    if (ascii_has_phrase(classes, "gmail_signature|moz-signature"))
        return LINE_SIGNATURE;
    return inherited;
}

static void owe_newlines(struct html_renderer *r)
{
    enum html_layout layout = r->top.layout;
    size_t wanted = layout == HTML_PARAGRAPH || layout == HTML_PRE || layout == HTML_RULE ? 2 : 1;

    if (is_shown(r) && layout >= HTML_RULE && layout != HTML_CELL && layout != HTML_CODE &&
        r->newlines < wanted)
        r->newlines = wanted;
}

static void show_element(struct html_renderer *r, struct html_box *parent, const char **attributes)
{
    struct str alt = attribute(attributes, "alt");

    owe_newlines(r);
    if (r->top.layout == HTML_IMAGE && alt.length > 0) {
        r->space |= is_shown(r);
        add_text(r, alt);
        r->space |= is_shown(r);
    }
    if (!is_shown(r))
        return;
    r->newlines += r->top.layout == HTML_BREAK;
    r->cell |= r->top.layout == HTML_CELL;
    r->space |= r->top.hiding != parent->hiding;
    if (r->top.layout == HTML_ITEM) {
        r->bullet = true;
        r->number = parent->layout == HTML_NUMBERED_LIST ? ++parent->items : 0;
    }
}

static void open_element(void *context, struct str name, const char **attributes)
{
    struct html_renderer *r = context;
    struct error ignored;

    if (r->is_out_of_memory ||
        !mem_reserve(&r->boxes, &r->capacity, r->depth + 1, sizeof *r->boxes, &ignored)) {
        r->is_out_of_memory = true;
        return;
    }

    struct html_box *parent = &r->boxes[r->depth++], *box = &r->top;
    struct html_style style = {box->hiding, box->is_pre};

    *parent = *box;
    box->layout = html_layout_of(name);
    box->items = 0;
    box->mark = mark_of(name, attributes, box->mark);
    box->is_code |= box->layout == HTML_CODE;
    if (box->layout != HTML_EMPTY) { /* libxml2 takes <wbr> to hold what follows it */
        style.is_pre |= box->layout == HTML_PRE;
        if (box->layout == HTML_UNSHOWN || attribute(attributes, "hidden").data)
            style.hiding |= HTML_HIDING_REMOVED;
        if (attribute(attributes, "style").data)
            html_style_apply(&style, attribute(attributes, "style"));
    }
    box->hiding = style.hiding;
    box->is_pre = style.is_pre;
    add_tag_words(r, name, attributes);
    box->shows_tags |= ascii_is(name, "textarea|xmp|plaintext");
    show_element(r, parent, attributes);
}

static void flush_code(struct html_renderer *r)
{
    struct str code = buffer_str(&r->code);

    if (ascii_has_any(code, "{<=("))
        add_phrases(r, code);
    else
        add_aside(r, code);
    buffer_clear(&r->code);
}

static void close_element(void *context)
{
    struct html_renderer *r = context;

    if (r->depth == 0 || r->is_out_of_memory)
        return;
    if (r->top.layout == HTML_CODE)
        flush_code(r);
    owe_newlines(r);
    r->bullet &= r->top.layout != HTML_ITEM;
    r->depth--;
    r->space |= r->show_hidden && r->top.hiding != r->boxes[r->depth].hiding;
    r->top = r->boxes[r->depth];
}

bool html_render(struct html_page *page, struct str html, bool show_hidden, size_t *steps,
                 struct error *err)
{
    CLEANUP(html_renderer) struct html_renderer r = {page, show_hidden};
    struct html_reader reader = {open_element, close_element, add_text, add_comment, &r};

    if (!html_parse(html, &reader, steps, err))
        return false;
    flush_code(&r);
    add_end_tag_words(&r, html);
    buffer_add(&page->text,
               page->text.length > 0 ? buffer_str(&r.asides) : ascii_trim(buffer_str(&r.asides)));
    if (r.is_out_of_memory)
        return fail(err, ERR_MEMORY, "out of memory");
    return buffer_check(&r.code, err) && buffer_check(&r.asides, err) &&
           buffer_check(&page->text, err) && buffer_check(&page->line_marks, err);
}

void html_page_cleanup(struct html_page *page)
{
    buffer_cleanup(&page->text);
    buffer_cleanup(&page->line_marks);
    page->has_hidden_text = false;
}
