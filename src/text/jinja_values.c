/* Python's values and operators, on JSON. */
#include "base/mem.h"
#include "text/jinja_state.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { VALUE_BYTES = 64, LARGEST_NUMBER = 1000 * 1000 * 1000 };

json_t *jinja_fail(struct jinja *j, const char *format, ...)
{
    char message[256];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (j->ok)
        error_set(j->err, ERR_MODEL, "%s", message);
    j->ok = false;
    return j->undefined;
}

static void check_memory(struct jinja *j, bool had_enough)
{
    if (j->ok && !had_enough)
        j->ok = fail(j->err, ERR_MEMORY, "out of memory");
}

bool jinja_spend(struct jinja *j, size_t amount)
{
    if (amount > j->budget)
        jinja_fail(j, "it takes too much work");
    else
        j->budget -= amount;
    return j->ok;
}

json_t *jinja_keep(struct jinja *j, json_t *value)
{
    check_memory(j, json_array_append_new(j->values, value) == 0);
    return jinja_spend(j, VALUE_BYTES) ? value : j->undefined;
}

json_t *jinja_string(struct jinja *j, struct str text)
{
    if (!jinja_spend(j, text.length))
        return j->undefined;
    return jinja_keep(j, json_stringn_nocheck(text.length ? text.data : "", text.length));
}

void jinja_append(struct jinja *j, json_t *list, json_t *value)
{
    if (jinja_spend(j, sizeof value))
        check_memory(j, json_array_append(list, value) == 0);
}

void jinja_set(struct jinja *j, json_t *object, struct str key, json_t *value)
{
    if (object == value)
        jinja_fail(j, "a namespace holds itself");
    if (jinja_spend(j, VALUE_BYTES + key.length))
        check_memory(j, json_object_setn_nocheck(object, key.data, key.length, value) == 0);
}

bool jinja_is_true(const json_t *value)
{
    return json_is_true(value) || json_integer_value(value) != 0 || json_string_length(value) > 0 ||
           json_array_size(value) > 0 || json_object_size(value) > 0;
}

struct str jinja_text(struct jinja *j, json_t *value)
{
    if (json_is_array(value) || json_is_object(value))
        jinja_fail(j, "printing a list or a dict is not supported");
    if (json_is_integer(value))
        value = jinja_keep(j, json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)));
    if (json_is_boolean(value))
        return json_is_true(value) ? STR("True") : STR("False");
    return json_is_null(value) ? STR("None") : json_str(value);
}

json_t *jinja_list(struct jinja *j, json_t *value)
{
    if (json_is_array(value))
        return value;

    json_t *list = jinja_keep(j, json_array()), *item;
    struct str text = json_str(value);
    const char *key;

    if (!json_is_object(value) && !json_is_string(value) && value != j->undefined)
        return jinja_fail(j, "it loops over something that has no items");
    json_object_foreach (value, key, item)
        jinja_append(j, list, jinja_string(j, str_of(key)));
    for (size_t at = 0, end; j->ok && at < text.length; at = end) {
        for (end = at + 1; end < text.length && (text.data[end] & 0xc0) == 0x80;)
            end++;
        jinja_append(j, list, jinja_string(j, (struct str){text.data + at, end - at}));
    }
    return list;
}

json_t *jinja_item(struct jinja *j, json_t *value, json_t *key)
{
    json_t *found = NULL;

    if (value == j->undefined)
        return jinja_fail(j, "it takes \"%.*s\" from something undefined",
                          STR_BRIEF(json_str(key)));
    if (json_is_string(key) && jinja_spend(j, json_string_length(key))) {
        found = json_object_getn(value, json_string_value(key), json_string_length(key));
    } else if (json_is_integer(key) && (json_is_array(value) || json_is_string(value))) {
        json_t *list = jinja_list(j, value);
        json_int_t index = json_integer_value(key);

        found = json_array_get(list, (size_t)index + (index < 0 ? json_array_size(list) : 0));
    }
    return found ? found : j->undefined;
}

static json_int_t slice_bound(const json_t *given, json_int_t size, bool backwards, bool is_start)
{
    json_int_t least = backwards ? -1 : 0, most = least + size, bound = json_integer_value(given);

    if (!json_is_integer(given))
        return backwards == is_start ? most : least;
    bound += bound < 0 ? size : 0;
    return bound < least ? least : bound > most ? most : bound;
}

json_t *jinja_slice(struct jinja *j, json_t *value, json_t *const bounds[3])
{
    json_t *list = jinja_list(j, value), *part = jinja_keep(j, json_array());
    json_int_t size = (json_int_t)json_array_size(list);
    json_int_t step = json_is_integer(bounds[2]) ? json_integer_value(bounds[2]) : 1;
    json_int_t end = slice_bound(bounds[1], size, step < 0, false);

    if (step == 0 || !(json_is_array(value) || json_is_string(value)))
        return jinja_fail(j, "it takes a slice that Python would not");
    for (json_int_t i = slice_bound(bounds[0], size, step < 0, true); step < 0 ? i > end : i < end;
         i += step)
        jinja_append(j, part, json_array_get(list, (size_t)i));
    return json_is_string(value) ? jinja_filter(j, STR("join"), part, &(struct jinja_arguments){0})
                                 : part;
}

static bool is_number(const json_t *value)
{
    return json_is_integer(value) || json_is_boolean(value);
}

static json_int_t number_of(const json_t *value)
{
    return json_is_true(value) ? 1 : json_integer_value(value);
}

static bool are_equal(struct jinja *j, json_t *a, json_t *b)
{
    if (is_number(a) && is_number(b))
        return number_of(a) == number_of(b);
    if (a != b && json_typeof(a) == json_typeof(b) && !json_is_string(a) && jinja_is_true(a) &&
        jinja_is_true(b))
        jinja_fail(j, "comparing two lists or two dicts is not supported");
    return jinja_spend(j, 1 + json_string_length(a)) && json_equal(a, b);
}

static bool contains(struct jinja *j, json_t *whole, json_t *part)
{
    struct str text = json_str(whole), word = json_str(part);

    if (json_is_string(whole) && json_is_string(part))
        return jinja_spend(j, text.length) &&
               memmem(text.data, text.length, word.data, word.length);

    json_t *list = jinja_list(j, whole);

    for (size_t i = 0; j->ok && i < json_array_size(list); i++)
        if (are_equal(j, json_array_get(list, i), part))
            return true;
    return false;
}

static json_t *concatenate(struct jinja *j, struct str left, struct str right)
{
    CLEANUP(buffer) struct buffer both = {0};

    buffer_add(&both, left);
    buffer_add(&both, right);
    check_memory(j, !both.failed);
    return jinja_string(j, buffer_str(&both));
}

static json_t *calculate(struct jinja *j, struct str symbol, json_int_t a, json_int_t b)
{
    char sign = symbol.data[0];
    json_int_t result = sign == '+' ? a + b : sign == '-' ? a - b : a * b;

    if (sign == '<' || sign == '>')
        return json_boolean(a == b ? symbol.length == 2 : (a < b) == (sign == '<'));
    if (sign == '%' || sign == '/') {
        if (a < 0 || b <= 0)
            return jinja_fail(j, "dividing by or into a number below 1 is not supported");
        result = sign == '%' ? a % b : a / b;
    }
    if (llabs(result) > LARGEST_NUMBER)
        return jinja_fail(j, "a number grows too large");
    return jinja_keep(j, json_integer(result));
}

json_t *jinja_operate(struct jinja *j, struct str symbol, json_t *left, json_t *right)
{
    bool adds = str_is(symbol, "+");

    if (str_is(symbol, "==") || str_is(symbol, "!="))
        return json_boolean(are_equal(j, left, right) == str_is(symbol, "=="));
    if (str_is(symbol, "in"))
        return json_boolean(contains(j, right, left));
    if (str_is(symbol, "~") || (adds && json_is_string(left) && json_is_string(right)))
        return concatenate(j, jinja_text(j, left), jinja_text(j, right));
    if (is_number(left) && is_number(right))
        return calculate(j, symbol, number_of(left), number_of(right));
    if (!adds || !json_is_array(left) || !json_is_array(right))
        return jinja_fail(j, "\"%.*s\" is not supported on such values", STR_BRIEF(symbol));

    json_t *both = jinja_keep(j, json_array());

    if (jinja_spend(j, (json_array_size(left) + json_array_size(right)) * sizeof both))
        check_memory(j, json_array_extend(both, left) == 0 && json_array_extend(both, right) == 0);
    return both;
}
