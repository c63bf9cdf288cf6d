#include "clean/mime.h"

#include "base/mem.h"
#include "clean/ascii.h"
#include "clean/mime_encodings.h"

enum { MOST_PARTS = 1000, MOST_DEPTH = 16, MOST_SUBJECT_BYTES = 16 << 10 };

/* A message, or one part of it. */
struct part {
    struct str subject, type, transfer, disposition, body;
    bool has_sender, has_mail_header;
};

struct walk {
    bool prefers_plain;
    size_t parts;
    struct error *err;
};

/* Takes a header with its folded lines off `rest`. False if the next line is none. */
static bool take_header(struct str *rest, struct str *name, struct str *value)
{
    size_t length = 0;

    while (ascii_at(*rest, length) > ' ' && ascii_at(*rest, length) != ':')
        length++;
    if (length == 0 || ascii_at(*rest, length) != ':')
        return false;
    *name = (struct str){rest->data, length};
    *value = ascii_from(*rest, length + 1);
    do
        mime_take_line(rest);
    while (ascii_is_among(ascii_at(*rest, 0), " \t"));
    value->length -= rest->length;
    *value = ascii_trim(*value);
    return true;
}

static struct part split_part(struct str text)
{
    struct part part = {STR(""), STR("text/plain"), STR(""), STR("")};
    struct str name, value;

    while (take_header(&text, &name, &value)) {
        if (ascii_is(name, "subject"))
            part.subject = value;
        else if (ascii_is(name, "content-type") && ascii_has_any(value, "/"))
            part.type = value;
        else if (ascii_is(name, "content-transfer-encoding"))
            part.transfer = ascii_take_word(&value);
        else if (ascii_is(name, "content-disposition"))
            part.disposition = value;
        part.has_sender |= ascii_is(name, "from");
        /* Not Date: a contact form has that beside From, and its other fields are the message. */
        part.has_mail_header |= ascii_is(name, "mime-version|content-type|message-id|received");
    }
    part.body = text;
    return part;
}

/* A mailbox file puts a line of its own before each message. */
static struct part split_message(struct str text)
{
    text = ascii_trim(str_without_bom(text));
    if (str_starts_with(text, STR("From ")))
        mime_take_line(&text);
    return split_part(text);
}

bool mime_is_message(struct str text)
{
    struct part message = split_message(text);

    return message.has_sender && message.has_mail_header;
}

/* Of a header such as `text/plain; charset="utf-8"`. Empty if it has none of that name. */
static struct str parameter(struct str header, const char *name)
{
    ascii_take_until(&header, ';');
    while (header.length > 0) {
        struct str value = ascii_take_until(&header, ';');

        if (ascii_is(ascii_trim(ascii_take_until(&value, '=')), name))
            return ascii_strip(ascii_trim(value), "\"");
    }
    return STR("");
}

/* Takes all before the next boundary off `rest`, and that line too. The last one empties `rest`. */
static struct str take_to_boundary(struct str *rest, struct str boundary)
{
    struct str taken = {rest->data, 0};

    while (rest->length > 0) {
        size_t before = rest->length;
        struct str line = ascii_trim_end(mime_take_line(rest));

        if (str_starts_with(line, STR("--")) && str_starts_with(ascii_from(line, 2), boundary)) {
            struct str after = ascii_from(line, 2 + boundary.length);

            if (str_is(after, "--"))
                rest->length = 0;
            if (after.length == 0 || str_is(after, "--"))
                break;
        }
        taken.length += before - rest->length;
    }
    return taken;
}

static bool read_part(struct mime_message *out, struct part part, size_t depth, struct walk *walk);

static void add_as_html(struct buffer *out, struct str text)
{
    buffer_add(out, STR("<pre>"));
    for (size_t i = 0; i < text.length; i++)
        buffer_add(out, text.data[i] == '<'   ? STR("&lt;")
                        : text.data[i] == '&' ? STR("&amp;")
                                              : (struct str){text.data + i, 1});
    buffer_add(out, STR("</pre>"));
}

static void turn_into_html(struct mime_message *message)
{
    CLEANUP(buffer) struct buffer plain = message->body;

    message->body = (struct buffer){.failed = plain.failed};
    message->is_html = true;
    add_as_html(&message->body, buffer_str(&plain));
}

/* A mail's text may come in pieces, around pictures. If one is HTML, they all become so. */
static void add_piece(struct mime_message *out, struct mime_message *piece, bool is_alternative)
{
    struct str text = ascii_trim(buffer_str(&piece->body));

    out->has_attachments |= piece->has_attachments;
    if (text.length == 0)
        return;
    if (is_alternative) /* the last is the one that is shown */
        buffer_clear(&out->body);
    if (out->body.length == 0)
        out->is_html = piece->is_html;
    else if (piece->is_html && !out->is_html)
        turn_into_html(out);
    buffer_add(&out->body, out->body.length > 0 ? STR("\n\n") : STR(""));
    if (out->is_html && !piece->is_html)
        add_as_html(&out->body, text);
    else
        buffer_add(&out->body, text);
}

static bool read_parts(struct mime_message *out, struct part whole, struct str rest, size_t depth,
                       struct walk *walk)
{
    struct str boundary = parameter(whole.type, "boundary");
    bool are_alternatives = ascii_starts_with(whole.type, "multipart/alternative");

    while (rest.length > 0) {
        CLEANUP(mime_message) struct mime_message piece = {0};

        if (!read_part(&piece, split_part(take_to_boundary(&rest, boundary)), depth + 1, walk))
            return false;
        if (!(are_alternatives && piece.is_html && walk->prefers_plain && out->body.length > 0))
            add_piece(out, &piece, are_alternatives);
    }
    return buffer_check(&out->body, walk->err);
}

static bool read_part(struct mime_message *out, struct part part, size_t depth, struct walk *walk)
{
    bool is_multipart = ascii_starts_with(part.type, "multipart/");
    bool is_attached = ascii_starts_with(part.disposition, "attachment");
    struct str rest = part.body, boundary = parameter(part.type, "boundary");

    if (++walk->parts > MOST_PARTS || depth > MOST_DEPTH)
        return fail(walk->err, ERR_TOO_LONG,
                    "the mail has more than %d parts, or nests them more than %d deep", MOST_PARTS,
                    MOST_DEPTH);
    if (!is_attached && ascii_starts_with(part.type, "message/rfc822"))
        return read_part(out, split_message(part.body), depth + 1, walk);
    if (is_multipart && boundary.length > 0) {
        take_to_boundary(&rest, boundary);
        if (rest.length > 0) /* else its boundary is missing, and it is read as it is */
            return read_parts(out, part, rest, depth, walk);
    }
    out->is_html = ascii_starts_with(part.type, "text/html");
    out->has_attachments = is_attached || !(is_multipart || out->is_html ||
                                            ascii_starts_with(part.type, "text/plain"));
    if (!out->has_attachments)
        mime_decode_body(&out->body, ascii_trim(part.body), part.transfer,
                         parameter(part.type, "charset"));
    return buffer_check(&out->body, walk->err);
}

bool mime_read(struct mime_message *out, struct str raw, bool prefers_plain, struct error *err)
{
    struct part message = split_message(raw);

    if (message.subject.length > MOST_SUBJECT_BYTES)
        return fail(err, ERR_TOO_LONG, "the mail's subject has more than %d bytes",
                    MOST_SUBJECT_BYTES);
    mime_decode_header(&out->subject, message.subject);
    return buffer_check(&out->subject, err) &&
           read_part(out, message, 0, &(struct walk){prefers_plain, .err = err});
}

void mime_message_cleanup(struct mime_message *message)
{
    buffer_cleanup(&message->subject);
    buffer_cleanup(&message->body);
}
