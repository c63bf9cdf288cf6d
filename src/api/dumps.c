#include "api/dumps.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void write_escape(struct buffer *out, char c)
{
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *known = c ? strchr(plain, c) : NULL;

    if (known)
        buffer_add(out, (struct str){(char[]){'\\', letters[known - plain]}, 2});
    else
        buffer_printf(out, "\\u%04x", c);
}

void dumps_string(struct buffer *out, struct str text)
{
    size_t start = 0;

    buffer_add_char(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];

        if ((unsigned char)c >= ' ' && c != '"' && c != '\\')
            continue;
        buffer_add(out, (struct str){text.data + start, i - start});
        write_escape(out, c);
        start = i + 1;
    }
    if (start < text.length)
        buffer_add(out, (struct str){text.data + start, text.length - start});
    buffer_add_char(out, '"');
}

/* The fewest significant digits that read back as `value`, and its decimal exponent. */
static int shortest_digits(double value, int *exponent)
{
    char text[32];
    int digits = isnormal(value) ? 14 : 0; /* 15 digits hold any shorter form, then zeros */

    do
        snprintf(text, sizeof text, "%.*e", digits++, fabs(value));
    while (digits < 17 && strtod(text, NULL) != fabs(value));
    *exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    while (digits > 1 && text[digits] == '0')
        digits--;
    return digits;
}

void dumps_real(struct buffer *out, double value)
{
    int exponent, digits = shortest_digits(value, &exponent), decimals = digits - 1 - exponent;

    if (exponent < -4 || exponent >= 16)
        buffer_printf(out, "%.*e", digits - 1, value);
    else
        buffer_printf(out, "%.*f", decimals > 1 ? decimals : 1, value);
}

static void write_object(struct buffer *out, const json_t *object)
{
    struct str key, separator = STR("");
    json_t *value;

    buffer_add_char(out, '{');
    json_object_keylen_foreach ((json_t *)object, key.data, key.length, value) {
        buffer_add(out, separator);
        dumps_string(out, key);
        buffer_add(out, STR(": "));
        dumps_value(out, value);
        separator = STR(", ");
    }
    buffer_add_char(out, '}');
}

static void write_array(struct buffer *out, const json_t *array)
{
    buffer_add_char(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            buffer_add(out, STR(", "));
        dumps_value(out, json_array_get(array, i));
    }
    buffer_add_char(out, ']');
}

void dumps_value(struct buffer *out, const json_t *value)
{
    if (json_is_object(value))
        write_object(out, value);
    else if (json_is_array(value))
        write_array(out, value);
    else if (json_is_string(value))
        dumps_string(out, json_str(value));
    else if (json_is_integer(value))
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        dumps_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        buffer_add(out, json_is_true(value) ? STR("true") : STR("false"));
    else
        buffer_add(out, STR("null"));
}
