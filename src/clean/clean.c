#include "clean/clean.h"

#include "api/dumps.h"
#include "base/mem.h"
#include "clean/ascii.h"
#include "clean/history.h"
#include "clean/html_detect.h"
#include "clean/html_render.h"
#include "clean/invisible.h"
#include "clean/mime.h"
#include "clean/signature.h"

/* Of a state. Looking for history takes microseconds a line, and a body can have millions. */
enum { MOST_MAIL_LINES = 1 << 18 };

/* One walk over a state. */
struct cleaning {
    enum text_format format;
    bool whole; /* sets no readable text aside */
    bool shows_something, has_override;
    unsigned set_aside;
    size_t html_steps, mail_lines; /* so far */
    struct error *err;
};

/* What a string's place in a JSON state says of it. */
struct text_role {
    bool is_subject, is_forwarded;
};

/* A string on its way: `text` is the given one, or lies in one of the buffers. */
struct cleaning_text {
    struct str text;
    struct html_page page;
    struct buffer visible, message;
    bool is_blank_page;
};

static void cleaning_text_cleanup(struct cleaning_text *d)
{
    html_page_cleanup(&d->page);
    buffer_cleanup(&d->visible);
    buffer_cleanup(&d->message);
}

static void note(struct cleaning *c, enum set_aside what, bool happened)
{
    c->set_aside |= (unsigned)happened << what;
}

static bool render(struct cleaning *c, struct cleaning_text *d)
{
    if (!html_render(&d->page, d->text, c->whole, &c->html_steps, c->err))
        return false;

    bool has_hidden_text = d->page.has_hidden_text;

    if (has_hidden_text && invisible_is_all(buffer_str(&d->page.text))) {
        has_hidden_text = false;
        html_page_cleanup(&d->page);
        if (!html_render(&d->page, d->text, true, &c->html_steps, c->err))
            return false;
    }

    struct str shown = buffer_str(&d->page.text);

    d->is_blank_page = invisible_is_all(shown);
    if (d->is_blank_page || str_equal(shown, d->text)) {
        html_page_cleanup(&d->page);
        return true;
    }
    d->text = shown;
    note(c, SET_ASIDE_MARKUP, true);
    note(c, SET_ASIDE_HIDDEN_TEXT, has_hidden_text);
    return true;
}

static bool drop_invisible(struct cleaning *c, struct cleaning_text *d)
{
    if (!invisible_is_in(d->text) || invisible_is_all(d->text))
        return true;
    c->has_override |= invisible_has_override(d->text);
    if (c->whole) /* a site may show an override or strip it, so each reading has one order */
        invisible_drop_as_shown(&d->visible, d->text);
    else
        invisible_drop(&d->visible, d->text);
    d->text = buffer_str(&d->visible);
    note(c, SET_ASIDE_INVISIBLE_CHARACTERS, true);
    return buffer_check(&d->visible, c->err);
}

static bool has_too_many_lines(struct cleaning *c, struct str text)
{
    for (; text.length > 0 && c->mail_lines <= MOST_MAIL_LINES; c->mail_lines++)
        ascii_take_until(&text, '\n');
    return c->mail_lines > MOST_MAIL_LINES;
}

static bool keep_new_message(struct cleaning *c, struct cleaning_text *d, struct text_role role)
{
    if (has_too_many_lines(c, d->text))
        return true;

    struct mail mail = {d->text, buffer_str(&d->page.line_marks),
                        .is_certain = c->format == TEXT_FORMAT_EMAIL,
                        .is_forwarded = role.is_forwarded};
    struct mail_parts parts = history_split(&mail, NULL);

    if (!parts.has_message || !(parts.has_history || mail.is_certain))
        return true;
    if (parts.has_history || parts.has_signature) {
        history_split(&mail, &d->message);
        if (!buffer_check(&d->message, c->err))
            return false;
        if (signature_is_all(buffer_str(&d->message)))
            return true;
        d->text = ascii_trim(buffer_str(&d->message));
        note(c, SET_ASIDE_QUOTED_HISTORY, parts.has_history);
        note(c, SET_ASIDE_SIGNATURE, parts.has_signature);
    }
    if (parts.has_forward)
        return true;

    struct str signed_text = signature_drop_footer(d->text), body = signature_drop(signed_text);

    note(c, SET_ASIDE_FOOTER, signed_text.length < d->text.length);
    note(c, SET_ASIDE_SIGNATURE, body.length < signed_text.length);
    d->text = body;
    return true;
}

/* Each of these leaves `*out` NULL if the value needs no cleaning. */
static bool clean_value(struct cleaning *c, json_t **out, const json_t *value,
                        struct text_role role);

static bool check_made(struct cleaning *c, bool made)
{
    return made || fail(c->err, ERR_MEMORY, "out of memory");
}

static bool read_mail_body(struct cleaning *c, struct cleaning_text *d, struct mime_message *mail,
                           struct str raw, bool prefers_plain)
{
    if (!mime_read(mail, raw, prefers_plain, c->err))
        return false;
    d->text = buffer_str(&mail->body);
    d->is_blank_page = false;
    return !mail->is_html || render(c, d);
}

static bool read_raw_mail(struct cleaning *c, struct cleaning_text *d, struct mime_message *mail,
                          struct str raw)
{
    if (!read_mail_body(c, d, mail, raw, false))
        return false;
    if (d->is_blank_page) { /* the HTML is a picture, say, whose words the plain text may have */
        mime_message_cleanup(mail);
        *mail = (struct mime_message){0};
        if (!read_mail_body(c, d, mail, raw, true))
            return false;
    }
    note(c, SET_ASIDE_MAIL_HEADERS, true);
    note(c, SET_ASIDE_ATTACHMENTS, mail->has_attachments);
    d->text = d->is_blank_page ? STR("") : d->text;
    return drop_invisible(c, d);
}

/* It becomes its subject, an empty line, and its new message. */
static bool clean_raw_mail(struct cleaning *c, json_t **out, struct str raw)
{
    CLEANUP(mime_message) struct mime_message mail = {0};
    CLEANUP(cleaning_text) struct cleaning_text d = {0};
    CLEANUP(buffer) struct buffer text = {0};
    unsigned set_aside_before = c->set_aside;

    if (!read_raw_mail(c, &d, &mail, raw))
        return false;

    struct str subject = buffer_str(&mail.subject);
    if (!keep_new_message(c, &d,
                          (struct text_role){.is_forwarded = history_subject_is_forward(subject)}))
        return false;
    invisible_drop(&text, subject);
    buffer_add(&text, STR("\n\n"));
    buffer_add(&text, ascii_trim(d.text));

    struct str all = ascii_trim(buffer_str(&text));
    if (invisible_is_all(all)) { /* it is kept, as a blank page is */
        c->set_aside = set_aside_before;
        return buffer_check(&text, c->err);
    }
    c->shows_something = true;
    *out = json_stringn_nocheck(all.data, all.length);
    return buffer_check(&text, c->err) && check_made(c, *out);
}

static bool clean_string(struct cleaning *c, json_t **out, struct str text, struct text_role role)
{
    if (c->format == TEXT_FORMAT_EMAIL && !role.is_subject && mime_is_message(text))
        return clean_raw_mail(c, out, text);

    CLEANUP(cleaning_text) struct cleaning_text d = {text};
    bool may_be_mail = !role.is_subject && !c->whole && c->format != TEXT_FORMAT_HTML;
    bool is_html = !role.is_subject &&
                   (c->format == TEXT_FORMAT_HTML ? html_has_markup(text) : html_detect(text));

    if ((is_html && !render(c, &d)) || !drop_invisible(c, &d) ||
        (may_be_mail && !keep_new_message(c, &d, role)))
        return false;
    c->shows_something |= !d.is_blank_page && !invisible_is_all(d.text);
    if (d.text.data == text.data && d.text.length == text.length)
        return true;
    *out = json_stringn_nocheck(d.text.data, d.text.length);
    return check_made(c, *out);
}

/* json_copy() does not report a member that it had no memory for, so the sizes are compared. */
static bool copy_once(struct cleaning *c, json_t **copy, const json_t *value)
{
    if (!*copy)
        *copy = json_is_array(value) ? json_copy((json_t *)value) : json_object();
    if (json_is_object(*copy) && json_object_size(*copy) == 0) {
        struct str key;
        json_t *member;

        json_object_keylen_foreach ((json_t *)value, key.data, key.length, member)
            json_object_setn_nocheck(*copy, key.data, key.length, member);
    }
    return check_made(c, json_array_size(*copy) == json_array_size(value) &&
                             json_object_size(*copy) == json_object_size(value));
}

static bool clean_array(struct cleaning *c, json_t **out, const json_t *array,
                        struct text_role role)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        CLEANUP(json) json_t *item = NULL;

        if (!clean_value(c, &item, json_array_get(array, i), role) ||
            (item && !copy_once(c, out, array)))
            return false;
        if (item)
            json_array_set(*out, i, item);
    }
    return true;
}

static bool clean_object(struct cleaning *c, json_t **out, const json_t *object,
                         struct text_role role)
{
    struct str key;
    json_t *value;

    json_object_keylen_foreach ((json_t *)object, key.data, key.length, value)
        if (ascii_is(key, "subject"))
            role.is_forwarded |= history_subject_is_forward(json_str(value));
    json_object_keylen_foreach ((json_t *)object, key.data, key.length, value) {
        CLEANUP(json) json_t *member = NULL;

        role.is_subject = ascii_is(key, "subject");
        if (!clean_value(c, &member, value, role) || (member && !copy_once(c, out, object)))
            return false;
        if (member)
            json_object_setn_nocheck(*out, key.data, key.length, member);
    }
    return true;
}

static bool clean_value(struct cleaning *c, json_t **out, const json_t *value,
                        struct text_role role)
{
    if (json_is_string(value))
        return clean_string(c, out, json_str(value), role);
    if (json_is_object(value))
        return clean_object(c, out, value, role);
    c->shows_something |= json_is_number(value) || json_is_boolean(value);
    return clean_array(c, out, value, role); /* any other value has no items */
}

static bool clean_content(struct cleaning *c, struct content *content, json_t **owned,
                          struct arena *arena)
{
    CLEANUP(buffer) struct buffer text = {0};
    struct text_role role = {0};
    bool is_string = !json_is_object(content->json) && !json_is_array(content->json);

    if (is_string ? !clean_string(c, owned, content->text, role)
                  : !clean_value(c, owned, content->json, role))
        return false;
    if (!*owned)
        return true;
    *content = (struct content){*owned, json_str(*owned)};
    if (is_string)
        return true;
    dumps_value(&text, *owned);
    if (!buffer_check(&text, c->err))
        return false;
    content->text = (struct str){arena_str(arena, buffer_str(&text), c->err), text.length};
    return content->text.data;
}

bool clean_state(struct cleaned *out, struct content state, enum text_format format,
                 struct arena *arena, struct error *err)
{
    const unsigned unreadable = 1U << SET_ASIDE_MARKUP | 1U << SET_ASIDE_INVISIBLE_CHARACTERS;
    struct cleaning c = {format == TEXT_FORMAT_DEFAULT ? TEXT_FORMAT_AUTO : format, .err = err};

    *out = (struct cleaned){state, .whole.text = STR("")};
    if (format == TEXT_FORMAT_PLAIN)
        return true;
    if (!clean_content(&c, &out->state, &out->owned[0], arena))
        return false;
    out->set_aside = c.set_aside;
    out->shows_nothing = !c.shows_something;
    if (c.format != TEXT_FORMAT_AUTO || !(c.set_aside & ~unreadable || c.has_override))
        return true;
    c.whole = true;
    c.html_steps = 0;
    out->whole = state;
    return clean_content(&c, &out->whole, &out->owned[1], arena);
}

bool clean_show_mail(struct buffer *out, struct str raw, struct error *err)
{
    CLEANUP(mime_message) struct mime_message mail = {0};
    CLEANUP(cleaning_text) struct cleaning_text d = {0};

    if (!read_raw_mail(&(struct cleaning){TEXT_FORMAT_EMAIL, .err = err}, &d, &mail, raw))
        return false;
    buffer_add(out, STR("{\"subject\":"));
    dumps_string(out, buffer_str(&mail.subject));
    buffer_add(out, STR(",\"body\":"));
    dumps_string(out, ascii_trim(d.text));
    buffer_add_char(out, '}');
    return buffer_check(out, err);
}

void clean_show_text(struct buffer *out, struct str text)
{
    CLEANUP(mime_message) struct mime_message mail = {0};
    CLEANUP(cleaning_text) struct cleaning_text d = {0};
    struct error err = {0};

    if (mime_is_message(text) &&
        read_raw_mail(&(struct cleaning){TEXT_FORMAT_EMAIL, .err = &err}, &d, &mail, text)) {
        buffer_add(out, buffer_str(&mail.subject));
        buffer_add(out, mail.subject.length > 0 ? STR("\n") : STR(""));
        text = ascii_trim(d.text);
    }
    out->failed |= err.kind == ERR_MEMORY;
    buffer_add(out, text);
}

void cleaned_cleanup(struct cleaned *cleaned)
{
    json_decref(cleaned->owned[0]);
    json_decref(cleaned->owned[1]);
    *cleaned = (struct cleaned){0};
}
