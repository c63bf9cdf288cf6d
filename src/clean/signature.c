#include "clean/signature.h"

#include "clean/ascii.h"

enum { LONGEST_FOOTER = 2000, MOST_FOOTERS = 8, LONGEST_LINE = 100, MOST_LINES = 12 };

static const char footer_openings[] =
    "to unsubscribe|to stop receiving|click here to unsubscribe|you are receiving this|"
    "you're receiving this|you received this message because|you received this email because|"
    "confidentiality notice|please consider the environment|this email has been checked for|"
    "this email has been scanned|reply to this email directly";

/* A legal notice names the mail that it is part of, and makes one of the claims. */
static const char notice_subjects[] =
    "this email|this e-mail|this message|this communication|this transmission|diese e-mail|"
    "diese nachricht|ce message|ce courriel|cet e-mail|este mensaje|este correo|questo messaggio|"
    "questa e-mail|dit bericht|deze e-mail|esta mensagem|este e-mail";
static const char notice_claims[] =
    "intended recipient|intended solely|intended only|if you have received|if you received|"
    "may contain confidential|are confidential|and may be privileged|vertrauliche|"
    "richtige adressat|confidentiels|confidentielles|confidencial|confidenciales|riservate|"
    "vertrouwelijke|confidenciais";

static const char device_openings[] =
    "sent from |sent with |sent via |get outlook for |von meinem |gesendet von |envoyé de |"
    "envoyé depuis |enviado desde |enviado do |inviato da |verzonden vanaf |verstuurd vanaf |"
    "skickat från |sendt fra |wysłane z ";
static const char devices[] = "iphone|ipad|android|ios|galaxy|samsung|blackberry|smartphone|phone|"
                              "mobile|outlook|yahoo mail|proton mail|mail for windows";

static const char closings[] =
    "regards|best regards|kind regards|warm regards|best|best wishes|all the best|cheers|sincerely|"
    "yours sincerely|yours faithfully|thanks|thank you|many thanks|thanks and regards|"
    "mit freundlichen grüßen|freundliche grüße|viele grüße|beste grüße|liebe grüße|gruß|"
    "cordialement|bien cordialement|bien à vous|saludos|un saludo|saludos cordiales|atentamente|"
    "cordiali saluti|distinti saluti|met vriendelijke groet|met vriendelijke groeten|groeten|"
    "atenciosamente|cumprimentos|med vänliga hälsningar|med venlig hilsen|med vennlig hilsen|"
    "ystävällisin terveisin|terveisin|pozdrawiam";

static bool is_rule(struct str line)
{
    return ascii_strip(line, "-_=* \t\r").length == 0;
}

/* Takes the lines after the last blank line or rule. */
static struct str take_last_paragraph(struct str *rest)
{
    struct str all = *rest;
    size_t start = all.length;

    while (rest->length > 0) {
        struct str line = ascii_take_last_line(rest);

        if (is_rule(line) && start < all.length)
            break;
        if (!is_rule(line))
            start = (size_t)(line.data - all.data);
    }
    return ascii_trim(ascii_from(all, start));
}

static bool is_footer(struct str paragraph)
{
    char joined[LONGEST_FOOTER];
    struct str text = {joined, 0};

    if (paragraph.length >= sizeof joined)
        return false;
    for (struct str word; (word = ascii_take_word(&paragraph)).length > 0;) {
        memcpy(joined + text.length, word.data, word.length);
        text.length += word.length;
        joined[text.length++] = ' ';
    }
    if (ascii_has_phrase(text, "i|ich|je|yo")) /* a person is speaking */
        return false;
    return ascii_starts_with(text, footer_openings) ||
           (ascii_has_phrase(text, notice_subjects) && ascii_has_phrase(text, notice_claims));
}

/* A greeting alone, as in "Hi,", is no message. */
static bool is_message(struct str text)
{
    text = ascii_trim(text);
    return !is_rule(text) && (str_has(text, '\n') || !str_ends_with(text, STR(",")));
}

struct str signature_drop_footer(struct str text)
{
    struct str rest = text;

    for (size_t i = 0; i < MOST_FOOTERS; i++) {
        if (!is_footer(take_last_paragraph(&rest)) || !is_message(rest))
            break;
        text = ascii_trim_end(rest);
    }
    return text;
}

static bool is_device_line(struct str line)
{
    return line.length < LONGEST_LINE && ascii_starts_with(line, device_openings) &&
           !ascii_has_any(line, ",?!") && ascii_has_phrase(line, devices) &&
           !ascii_has_phrase(line, "i|but|and|not|is|was");
}

/* A name, a title, an address or a number, and not a sentence. */
static bool is_contact_line(struct str line)
{
    size_t lower_words = 0, words = 0;
    bool is_shouted = true;

    if (line.length > LONGEST_LINE || ascii_is_among(ascii_at(line, line.length - 1), "?!"))
        return false;
    for (struct str rest = line, word; (word = ascii_take_word(&rest)).length > 0; words++) {
        lower_words += ascii_is_lower(word.data[0]) && !ascii_has_any(word, "@/:") &&
                       !ascii_starts_with(word, "www.") &&
                       !ascii_is(word, "of|and|de|van|von|der|für");
        is_shouted &= !ascii_has_any(word, "aeiou0123456789");
    }
    return lower_words <= (str_ends_with(line, STR(".")) ? 0 : 1) && !(is_shouted && words > 3);
}

/* The start of the text before its signature, which may be empty. */
static struct str before_signature(struct str text)
{
    struct str rest = ascii_trim_end(text);
    size_t lines = 0;
    bool is_contact = true;

    while (rest.length > 0 && lines <= MOST_LINES) {
        struct str line = ascii_trim(ascii_take_last_line(&rest));
        bool is_standard =
            str_starts_with(ascii_from(text, (size_t)(line.data - text.data)), STR("-- "));

        rest = ascii_trim_end(rest);
        if (ascii_starts_with(line, "ps |ps:|ps.|p.s"))
            break;
        if (lines == 0 && is_device_line(line)) {
            text = rest;
        } else if (str_is(line, "--") && (is_standard || is_contact)) {
            text = rest;
            lines = 0;
            is_contact = true;
        } else if (is_contact && lines > 0 && ascii_is(ascii_strip(line, ",.!"), closings)) {
            return is_message(rest) ? rest : text; /* "Thanks" may be all that is said */
        } else {
            is_contact &= is_contact_line(line);
            lines++;
        }
    }
    return text;
}

struct str signature_drop(struct str text)
{
    struct str before = before_signature(text);

    return is_message(before) ? before : text;
}

bool signature_is_all(struct str text)
{
    return !is_message(before_signature(text));
}
