#include "clean/html_parse.h"

#include "clean/ascii.h"
#include "clean/xml_memory.h"

#include <libxml/HTMLparser.h>

/* libxml2 searches the open elements for each end tag, and a tag's attributes for each new one, so
 * crafted input takes quadratic time. It reads a few kilobytes at a time, and each piece is charged
 * the most steps that it could take. A step is about one comparison of two names. */
enum {
    MAX_STEPS = 1 << 27,
    TAG_STEPS = 128,
    WORD_STEPS = 32,
    MAX_NAMES = 4096, /* of tags and attributes: its table of them stops growing */
    LONGEST_ADDRESS = 256,
    LONGEST_PIECE = 8,
};

struct html_input {
    const struct html_reader *reader;
    htmlParserCtxtPtr parser;
    struct str unread;
    struct str ending; /* of an open comment, which libxml2 would drop if the input ended there */
    size_t steps;
    bool is_too_costly, has_stopped;
};

static const struct html_reader *reader_of(void *parser)
{
    return ((struct html_input *)((htmlParserCtxtPtr)parser)->_private)->reader;
}

static void on_open(void *parser, const xmlChar *name, const xmlChar **attributes)
{
    const struct html_reader *r = reader_of(parser);

    r->open(r->context, str_of((const char *)name), (const char **)attributes);
}

static void on_close(void *parser, const xmlChar *name)
{
    const struct html_reader *r = reader_of(parser);

    (void)name;
    r->close(r->context);
}

static void on_text(void *parser, const xmlChar *text, int length)
{
    const struct html_reader *r = reader_of(parser);

    r->text(r->context, (struct str){(const char *)text, (size_t)length});
}

static void on_comment(void *parser, const xmlChar *text)
{
    const struct html_reader *r = reader_of(parser);

    if (text)
        r->comment(r->context, str_of((const char *)text));
}

static void on_instruction(void *parser, const xmlChar *target, const xmlChar *text)
{
    (void)target;
    on_comment(parser, text);
}

/* As in <sam@example.com> or <https://example.com>, which senders often forget to escape. */
static bool opens_with_address(struct str text)
{
    for (size_t i = 0; i < text.length && i < LONGEST_ADDRESS; i++) {
        char c = text.data[i];

        if (c == '@' || (c == ':' && ascii_at(text, i + 1) == '/'))
            return true;
        if (ascii_is_space(c) || c == '<' || c == '>' || c == '/')
            break;
    }
    return false;
}

/* The length of a reference to an invisible character that HTML 4 lacks, after its "&"; or 0. */
static size_t invisible_reference_length(struct str text)
{
    static const char names[] =
        "zerowidthspace;|negativeverythinspace;|negativethinspace;|negativemediumspace;|"
        "negativethickspace;|nobreak;|applyfunction;|af;|invisibletimes;|it;|invisiblecomma;|ic;";

    if (ascii_starts_with(text, names))
        return ascii_take_until(&text, ';').length + 1;
    return str_starts_with(text, STR("shy")) ? 3 + (ascii_at(text, 3) == ';') : 0;
}

/* Takes the next bytes for the parser. Before version 2.14 it follows HTML 4, so what it would read
 * differently from a browser is spelt another way. */
static struct str take_piece(struct html_input *in)
{
    struct str *unread = &in->unread;
    struct str piece = {unread->data, 1}, rest = ascii_from(*unread, 1);
    char next = ascii_at(rest, 0);

    if (str_starts_with(*unread, in->ending))
        in->ending = STR("");
    *unread = rest;
    if (piece.data[0] == '\0')
        return STR("");
    if (piece.data[0] == '\f')
        return STR(" ");
    if (piece.data[0] == '&') {
        *unread = ascii_from(rest, invisible_reference_length(rest));
        return unread->length < rest.length ? STR("\u200b") : piece;
    }
    if (piece.data[0] != '<' || next == '/')
        return piece;
    if (next != '!' && next != '?')
        return ascii_is_letter(next) && !opens_with_address(rest) ? piece : STR("&lt;");
    if (str_starts_with(rest, STR("!-->")) || str_starts_with(rest, STR("!--->"))) {
        ascii_take_until(unread, '>');
        return STR("<!-- -->");
    }
    if (str_starts_with(rest, STR("!--"))) {
        in->ending = STR("-->");
        return piece;
    }
    if (in->ending.length == 0)
        in->ending = STR(">");
    *unread = ascii_from(rest, 1);
    return STR("<?x "); /* such as Office's <![endif]>: a comment up to the next ">" */
}

static bool afford(struct html_input *in, struct str bytes)
{
    size_t depth = (size_t)in->parser->nameNr, attributes = (size_t)in->parser->maxatts / 2;

    for (size_t i = 0; i < bytes.length; i++) {
        char c = bytes.data[i], before = ascii_at(bytes, i - 1);

        if (c == '<')
            in->steps += TAG_STEPS + depth++;
        else if (c == '&' || ((unsigned char)c < ' ' && !ascii_is_space(c)))
            in->steps += WORD_STEPS;
        else if (!ascii_is_space(c) && (ascii_is_space(before) || before == '"' || before == '\''))
            in->steps += WORD_STEPS + attributes;
        if (c == '/' && before == '<') /* an end tag opens nothing, and may close nothing */
            depth--;
    }
    in->is_too_costly |= in->steps > MAX_STEPS || xmlDictSize(in->parser->dict) > MAX_NAMES;
    return !in->is_too_costly;
}

static int read_input(void *context, char *out, int room)
{
    struct html_input *in = context;
    size_t length = 0;

    while (in->unread.length > 0 && length + LONGEST_PIECE <= (size_t)room) {
        struct str piece = take_piece(in);

        if (in->unread.length == 0 && in->ending.length > 0)
            in->unread = in->ending;
        for (size_t i = 0; i < piece.length; i++)
            out[length++] = piece.data[i];
    }
    return afford(in, (struct str){out, length}) ? (int)length : 0;
}

static void parse(void *context)
{
    const int options = HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                        HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC | XML_PARSE_HUGE;
    struct html_input *in = context;

    in->parser = htmlNewParserCtxt();
    in->parser->_private = in;
    *in->parser->sax = (htmlSAXHandler){.startElement = on_open,
                                        .endElement = on_close,
                                        .characters = on_text,
                                        .ignorableWhitespace = on_text,
                                        .cdataBlock = on_text,
                                        .comment = on_comment,
                                        .processingInstruction = on_instruction};
    htmlCtxtReadIO(in->parser, read_input, NULL, in, NULL, "UTF-8", options);
    in->has_stopped = in->parser->disableSAX || in->unread.length > 0;
    htmlFreeParserCtxt(in->parser);
}

bool html_parse(struct str html, const struct html_reader *reader, size_t *steps, struct error *err)
{
    struct html_input in = {reader, .unread = str_without_bom(html), .ending = STR(""),
                            .steps = *steps};

    if (!xml_memory_run(parse, &in))
        return fail(err, ERR_MEMORY, "out of memory");
    *steps = in.steps;
    if (in.is_too_costly)
        return fail(err, ERR_TOO_LONG,
                    "The state's HTML has too many tags or attributes, or is nested too deeply. "
                    "Send its text instead, or set text_format to \"plain\".");
    if (in.has_stopped)
        return fail(err, ERR_REQUEST,
                    "The state's HTML could not be read to its end. "
                    "Send its text instead, or set text_format to \"plain\".");
    return true;
}
