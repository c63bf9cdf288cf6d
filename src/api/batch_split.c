#include "api/batch_split.h"

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static struct str take(struct str *text, size_t length)
{
    struct str taken = {text->data, length};

    *text = (struct str){text->data + length, text->length - length};
    return taken;
}

static void skip_space(struct str *text)
{
    while (text->length > 0 && is_one_of(text->data[0], " \t\r\n"))
        take(text, 1);
}

static bool take_char(struct str *text, char c)
{
    skip_space(text);
    if (text->length == 0 || text->data[0] != c)
        return false;
    take(text, 1);
    return true;
}

/* A string, an object, an array or a bare word, whatever is in it. Empty if it has no end. */
static struct str take_value(struct str *text)
{
    size_t depth = 0;
    bool quoted = false;

    skip_space(text);
    for (size_t i = 0; i < text->length; i++) {
        char c = text->data[i];

        if (quoted) {
            i += c == '\\';
            quoted = c != '"';
        } else if (depth == 0 && is_one_of(c, i > 0 ? ",:]} \t\r\n\"[{" : ",:]}")) {
            return take(text, i);
        } else {
            quoted = c == '"';
            depth += c == '[' || c == '{';
            depth -= c == ']' || c == '}';
        }
        if (depth == 0 && !quoted && is_one_of(c, "\"]}"))
            return take(text, i + 1);
    }
    return take(text, 0);
}

static bool skip_to_states(struct str *body)
{
    for (char before = '{'; take_char(body, before); before = ',') {
        struct str key = take_value(body);

        if (!take_char(body, ':'))
            return false;
        if (str_is(key, "\"states\""))
            return true;
        take_value(body);
    }
    return false;
}

size_t batch_split(struct str body, struct str *states)
{
    size_t count = 0;

    if (!skip_to_states(&body))
        return 0;
    for (char before = '['; take_char(&body, before); before = ',', count++) {
        struct str state = take_value(&body);

        if (state.length == 0)
            return 0;
        if (states)
            states[count] = state;
    }
    return take_char(&body, ']') ? count : 0;
}
