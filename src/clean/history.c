#include "clean/history.h"

#include "clean/ascii.h"
#include "clean/signature.h"

enum { SHORTEST_TITLE = 12, LONGEST_LINE = 300, ATTRIBUTION_LINES = 3, HEADER_LINES = 8 };

static const char openers[] = "on |am |le |el |il |op |em |no dia |den |på |w dniu |dne |dnia ";
static const char wrote[] =
    "wrote|writes|schrieb|a écrit|escribió|ha scritto|schreef|geschreven|escreveu|skrev|kirjoitti|"
    "napisał|napisała|pisze|napsal|napsala|a scris|írta|yazdı|έγραψε|написал|написала|пишет|пише";
static const char original_titles[] =
    "original message|ursprüngliche nachricht|original-nachricht|originalnachricht|"
    "message d'origine|message original|mensaje original|messaggio originale|"
    "oorspronkelijk bericht|mensagem original|ursprungligt meddelande|oprindelig meddelelse|"
    "opprinnelig melding|alkuperäinen viesti|wiadomość oryginalna|původní zpráva";
static const char forward_titles[] =
    "forwarded message|begin forwarded message|weitergeleitete nachricht|"
    "anfang der weitergeleiteten nachricht|message transféré|début du message réexpédié|"
    "début du message transféré|mensaje reenviado|inicio del mensaje reenviado|"
    "messaggio inoltrato|inizio messaggio inoltrato|doorgestuurd bericht|"
    "begin doorgestuurd bericht|mensagem encaminhada|vidarebefordrat meddelande|"
    "videresendt meddelelse|videresendt melding|välitetty viesti|wiadomość przekazana";
static const char pointers[] = "fyi|see below|answers below|comments below|answers are below|"
                               "comments are below|answers inline|comments inline|forwarding this";
static const char from_names[] = "from|von|de|da|van|från|fra|lähettäjä|od|От";
static const char date_names[] =
    "sent|date|gesendet|datum|envoyé|enviado|enviado el|enviada|enviada em|fecha|inviato|data|"
    "verzonden|skickat|sendt|dato|lähetetty|wysłano|odesláno|Отправлено";
static const char subject_names[] =
    "subject|betreff|objet|asunto|oggetto|onderwerp|assunto|Ämne|emne|aihe|temat|předmět|Тема";

/* A place in a mail. Copy it to look ahead. */
struct mail_cursor {
    struct str rest, marks;
};

struct mail_line {
    struct str raw, text; /* the second is trimmed */
    enum line_mark mark;
};

static struct mail_line take_line(struct mail_cursor *at)
{
    struct str raw = ascii_take_until(&at->rest, '\n');
    enum line_mark mark = (enum line_mark)ascii_at(at->marks, 0);

    at->marks = ascii_from(at->marks, at->marks.length > 0);
    return (struct mail_line){raw, ascii_trim(raw), mark};
}

static struct mail_line take_filled_line(struct mail_cursor *at)
{
    struct mail_line line = take_line(at);

    while (line.text.length == 0 && at->rest.length > 0)
        line = take_line(at);
    return line;
}

static bool is_quoted(struct mail_line line)
{
    return line.mark == LINE_QUOTED || ascii_at(line.text, 0) == '>';
}

/* French puts a no-break space before a colon. */
static struct str bare(struct str text)
{
    text = ascii_strip(text, "->_*: \t");
    text.length -= str_ends_with(text, STR("\xc2\xa0")) ? 2 : 0;
    return text;
}

static bool is_title(struct str line, const char *titles)
{
    return line.length > SHORTEST_TITLE && line.length < LONGEST_LINE &&
           ascii_is_among(ascii_at(line, line.length - 1), "-:") && ascii_is(bare(line), titles);
}

/* Takes "Name:" off a line of a header. */
static struct str take_field_name(struct str *line)
{
    struct str start = {line->data, line->length < 32 ? line->length : 32};

    return str_has(start, ':') ? bare(ascii_take_until(line, ':')) : STR("");
}

bool history_subject_is_forward(struct str subject)
{
    return ascii_is(take_field_name(&subject), "fw|fwd|wg|tr|rv|enc|doorst|vb|vl|pd");
}

static bool is_from(struct str line)
{
    return line.length < LONGEST_LINE && ascii_is(take_field_name(&line), from_names);
}

enum mail_header { HEADER_NONE, HEADER_OF_REPLY, HEADER_OF_FORWARD };

/* Outlook's "From:", "Sent:", "To:" and "Subject:". */
static enum mail_header read_header(struct mail_cursor at)
{
    struct mail_line line = take_filled_line(&at);
    bool has_date = false;

    if (!is_from(line.text))
        return HEADER_NONE;
    for (size_t i = 0; i < HEADER_LINES; i++) {
        line = take_filled_line(&at);

        struct str name = take_field_name(&line.text);

        if (name.length == 0 && !str_has(line.text, '@')) /* a list of addresses may be wrapped */
            break;
        has_date |= ascii_is(name, date_names);
        if (ascii_is(name, subject_names) && history_subject_is_forward(line.text))
            return HEADER_OF_FORWARD;
        if (has_date && (ascii_is(name, subject_names) || ascii_is(name, "an|à|À|para|aan|till")))
            return HEADER_OF_REPLY;
    }
    return HEADER_NONE;
}

static bool has_time(struct str text)
{
    for (size_t i = 1; i + 1 < text.length; i++)
        if (text.data[i] == ':' && ascii_is_digit(text.data[i - 1]) &&
            ascii_is_digit(text.data[i + 1]))
            return true;
    return false;
}

enum attribution { ATTRIBUTION_NONE, ATTRIBUTION_OF_QUOTE, ATTRIBUTION_OF_REST };

static enum attribution judge_attribution(struct str text, bool is_likely, struct mail_line next)
{
    bool has_address = str_has(text, '@') && str_has(text, '<');
    bool has_date = ascii_has_any(text, "0123456789"), opens = ascii_starts_with(text, openers);

    if (!is_quoted(next))
        return opens && has_date && (has_address || has_time(text)) && ascii_has_phrase(text, wrote)
                   ? ATTRIBUTION_OF_REST
                   : ATTRIBUTION_NONE;
    if ((has_address && has_date) ||
        ((is_likely || opens || has_address || has_time(text)) && ascii_has_phrase(text, wrote)))
        return ATTRIBUTION_OF_QUOTE;
    return ATTRIBUTION_NONE;
}

/* Takes "On Monday, Sam wrote:". It may be wrapped, if its first line opens as these do. */
static enum attribution take_attribution(struct mail_cursor *at, bool is_certain)
{
    struct mail_cursor ahead = *at;
    struct mail_line first = take_line(&ahead), last = first;

    for (size_t i = 1; !str_ends_with(last.text, STR(":")); i++) {
        if (i == ATTRIBUTION_LINES ||
            ascii_is_among(ascii_at(last.text, last.text.length - 1), ".!?"))
            return ATTRIBUTION_NONE;
        last = take_line(&ahead);
        if (last.text.length == 0 || is_quoted(last))
            return ATTRIBUTION_NONE;
        if (str_ends_with(last.text, STR(":")) &&
            (!ascii_starts_with(first.text, openers) || !ascii_has_any(first.text, "0123456789") ||
             ascii_starts_with(last.text, openers) || has_time(last.text)))
            return ATTRIBUTION_NONE;
    }

    struct str text = {first.text.data,
                       (size_t)(last.text.data - first.text.data) + last.text.length};
    struct mail_cursor after = ahead;

    if (text.length > LONGEST_LINE)
        return ATTRIBUTION_NONE;

    struct mail_line next = take_filled_line(&after);
    bool is_marked = first.mark == LINE_NEAR_QUOTE && ascii_has_any(text, "0123456789");
    enum attribution found =
        is_marked && is_quoted(next)
            ? ATTRIBUTION_OF_QUOTE
            : judge_attribution(text, is_certain || next.mark == LINE_QUOTED, next);

    if (found != ATTRIBUTION_NONE)
        *at = ahead;
    return found;
}

/* Apple Mail and others put "On ... wrote:" inside the quote. */
static bool is_quoted_attribution(struct str line)
{
    return line.length < LONGEST_LINE && str_ends_with(line, STR(":")) &&
           judge_attribution(bare(line), false, (struct mail_line){.mark = LINE_QUOTED});
}

enum mail_part { PART_MESSAGE, PART_SIGNATURE, PART_QUOTE, PART_HISTORY_TO_END, PART_FORWARD };

struct mail_reader {
    const struct mail *mail;
    struct mail_cursor at;
    struct mail_parts parts;
    bool is_forwarded, in_fence, has_quote_line;
};

/* Outlook and others quote under a title or a header, with no mark on the lines that follow. */
static bool opens_older_mail(struct mail_reader *r, struct mail_line line, struct mail_cursor here,
                             bool *is_forward)
{
    bool is_rule = ascii_is_among(line.text.data[0], "_-") && bare(line.text).length == 0;
    bool is_titled = is_title(line.text, original_titles);
    enum mail_header header = read_header(is_rule || is_titled ? r->at : here);
    struct str above = {r->mail->text.data, (size_t)(here.rest.data - r->mail->text.data)};

    if (!is_titled && header == HEADER_NONE && line.mark != LINE_REPLY_HEADER)
        return false;
    /* These look the same when they forward, or answer within the old text. A short note tells. */
    *is_forward = r->is_forwarded || header == HEADER_OF_FORWARD ||
                  (above.length < LONGEST_LINE && ascii_has_phrase(above, pointers));
    return true;
}

/* Takes the line, or the lines of an attribution, that `r->at` has just passed since `here`. */
static enum mail_part classify(struct mail_reader *r, struct mail_line line,
                               struct mail_cursor here)
{
    bool is_forward, is_mail = r->mail->is_certain || r->parts.has_history;

    r->in_fence ^= str_starts_with(line.text, STR("```"));
    if (r->in_fence)
        return PART_MESSAGE;
    if (is_title(line.text, forward_titles) && !(is_quoted(line) && r->has_quote_line))
        return PART_FORWARD;
    if (is_quoted(line)) {
        if (!is_mail && line.mark != LINE_QUOTED && !is_quoted_attribution(line.text))
            return PART_MESSAGE;
        r->has_quote_line = true;
        return r->is_forwarded ? PART_FORWARD : PART_QUOTE;
    }
    if (opens_older_mail(r, line, here, &is_forward) &&
        (r->parts.has_message || !is_from(line.text)))
        return is_forward ? PART_FORWARD : PART_HISTORY_TO_END;

    enum attribution attribution = take_attribution(&here, r->mail->is_certain);

    if (attribution != ATTRIBUTION_NONE) {
        if (r->is_forwarded)
            return PART_FORWARD;
        r->at = here;
        r->has_quote_line = true;
        return attribution == ATTRIBUTION_OF_QUOTE ? PART_QUOTE : PART_HISTORY_TO_END;
    }
    if (line.mark == LINE_IN_QUOTE_BOX && !r->has_quote_line) /* no blockquote sets it apart */
        return r->is_forwarded ? PART_FORWARD : PART_QUOTE;
    return line.mark == LINE_SIGNATURE && r->parts.has_message ? PART_SIGNATURE : PART_MESSAGE;
}

/* A mail pasted whole opens with its own header, which is no message. */
static bool is_own_header(struct mail_reader *r, struct str line)
{
    struct str name = take_field_name(&line);

    if (ascii_is(name, subject_names)) {
        r->is_forwarded |= history_subject_is_forward(line);
        return true;
    }
    return ascii_is(name, from_names) || ascii_is(name, date_names) || ascii_is(name, "to|cc");
}

struct mail_parts history_split(const struct mail *mail, struct buffer *message)
{
    struct mail_reader r = {
        mail, {mail->text, mail->line_marks}, .is_forwarded = mail->is_forwarded};
    bool follows_gap = false;

    while (r.at.rest.length > 0) {
        struct mail_cursor here = r.at;
        struct mail_line line = take_line(&r.at);
        struct str kept = {here.rest.data, here.rest.length - r.at.rest.length};

        if (line.text.length == 0) {
            if (message && !follows_gap)
                buffer_add(message, kept);
            continue;
        }

        enum mail_part part = classify(&r, line, here);

        follows_gap = part != PART_MESSAGE;
        r.parts.has_signature |= part == PART_SIGNATURE;
        r.parts.has_history |= part == PART_QUOTE || part == PART_HISTORY_TO_END;
        r.parts.has_forward = part == PART_FORWARD;
        if (!r.parts.has_message)
            r.parts.has_message =
                r.parts.has_forward || (part == PART_MESSAGE && !is_own_header(&r, line.text) &&
                                        !signature_is_all(line.text));
        if (message && (part == PART_MESSAGE || part == PART_FORWARD))
            buffer_add(message, part == PART_FORWARD ? here.rest : kept);
        if (part == PART_FORWARD || part == PART_HISTORY_TO_END)
            break;
    }
    return r.parts;
}
