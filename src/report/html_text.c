#include "report/html.h"

static void add_escaped(struct buffer *out, char c)
{
    if (c != '\n' && ((unsigned char)c < ' ' || c == 0x7f))
        buffer_add_char(out, ' ');
    else if (strchr("<>&\"'", c))
        buffer_printf(out, "&#%d;", c);
    else
        buffer_add_char(out, c);
}

void html_element(struct buffer *out, const char *opening, struct str text, const char *closing)
{
    buffer_add(out, str_of(opening));
    for (size_t i = 0; i < text.length; i++)
        add_escaped(out, text.data[i]);
    buffer_add(out, str_of(closing));
}

void html_sentence(struct buffer *out, const char *opening, struct buffer *sentence,
                   const char *closing)
{
    html_element(out, opening, buffer_str(sentence), closing);
    out->failed |= sentence->failed;
    buffer_clear(sentence);
}

void html_prose(struct buffer *out, struct str text)
{
    for (size_t i = 0, backticks = 0; i < text.length; i++) {
        if (text.data[i] == '`')
            buffer_add(out, backticks++ % 2 ? STR("</code>") : STR("<code>"));
        else
            add_escaped(out, text.data[i]);
    }
}
