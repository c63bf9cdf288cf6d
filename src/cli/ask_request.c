/* Flags become the JSON of a request, so that they are checked as the daemon would check them. */
#include "cli/ask.h"

#include "base/log.h"
#include "rows/questions_file.h"
#include "rows/text_input.h"

#include <unistd.h>

#define ID_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static bool is_stdin(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static const char *shown_name(const char *path)
{
    return is_stdin(path) ? "standard input" : path;
}

static struct str after(struct str s, size_t count)
{
    return (struct str){s.data + count, s.length - count};
}

static json_t *text_json(struct str text, const char *what, struct error *err)
{
    json_t *value = json_stringn(text.data, text.length);

    return value ? value : fail(err, ERR_INPUT, "%s is not UTF-8", what);
}

/* Takes over `value`, which is NULL if making it has failed. */
static bool put(json_t *object, const char *key, json_t *value, struct error *err)
{
    return value && (json_object_set_new(object, key, value) == 0 ||
                     fail(err, ERR_INPUT, "\"%s\" is not UTF-8", key));
}

static json_t *made(json_t *value, struct error *err)
{
    return value ? value : fail(err, ERR_MEMORY, "out of memory");
}

static char *trimmed(char *text)
{
    size_t length = strlen(text += strspn(text, " "));

    while (length > 0 && text[length - 1] == ' ')
        text[--length] = '\0';
    return text;
}

/* Cuts off the text up to a comma that no backslash precedes. *rest is NULL after the last. */
static char *next_item(char **rest)
{
    char *item = *rest, *from = item, *to = item;

    for (; *from && *from != ','; *to++ = *from++)
        from += from[0] == '\\' && from[1] == ',';
    *rest = *from ? from + 1 : NULL;
    *to = '\0';
    return trimmed(item);
}

static bool add_option(json_t *criteria, char *item, struct error *err)
{
    char *colon = strstr(item, ": ");

    if (colon)
        *colon = '\0';
    item = trimmed(item);
    if (json_object_get(criteria, item))
        return fail(err, ERR_USAGE, "--choice has the option \"%s\" twice", item);
    return put(criteria, item,
               colon ? text_json(str_of(trimmed(colon + 1)), "an option", err) : json_null(), err);
}

static bool add_level(json_t *criteria, const char *item, struct error *err)
{
    json_t *level = text_json(str_of(item), "a level", err);

    return level && (json_array_append_new(criteria, level) == 0 || made(NULL, err));
}

static json_t *read_criteria(const struct given *flag, struct error *err)
{
    bool is_choice = strcmp(flag->name, "choice") == 0;
    CLEANUP(json) json_t *criteria = made(is_choice ? json_object() : json_array(), err);
    CLEANUP(mem) char *list = mem_strdup(flag->values[1], err);

    if (!criteria || !list)
        return NULL;
    for (char *rest = list; rest;) {
        char *item = next_item(&rest);

        if (*item &&
            !(is_choice ? add_option(criteria, item, err) : add_level(criteria, item, err)))
            return NULL;
    }
    if (json_object_size(criteria) + json_array_size(criteria) < 2)
        return fail(err, ERR_USAGE,
                    "--%s needs a question and then two or more %s joined by commas, not \"%s\"",
                    flag->name, is_choice ? "options" : "levels", flag->values[1]);
    return TAKE(criteria);
}

/* A question that has no ID= is named for its place: q1, q2, ... */
static bool add_question(json_t *questions, const struct given *flag, struct error *err)
{
    const char *text = flag->values[0];
    size_t length = strspn(text, ID_LETTERS);
    bool named = length > 0 && text[length] == '=';
    CLEANUP(mem)
    char *id = named ? mem_printf(err, "%.*s", (int)length, text)
                     : mem_printf(err, "q%zu", json_object_size(questions) + 1);
    CLEANUP(json) json_t *question = made(json_pack("{ss}", "type", flag->name), err);

    if (!id || !question)
        return false;
    if (json_object_get(questions, id))
        return fail(err, ERR_USAGE, "two questions are named \"%s\"", id);
    return put(question, "instructions",
               text_json(after(str_of(text), named ? length + 1 : 0), "a question", err), err) &&
           (!flag->values[1] || put(question, "criteria", read_criteria(flag, err), err)) &&
           put(questions, id, TAKE(question), err);
}

/* The file may also be a whole request, whose settings then go into `request`. */
static json_t *read_questions_file(json_t *request, const char *path, struct error *err)
{
    CLEANUP(json) json_t *file = questions_file_read(path, err);
    json_t *inner = json_object_get(file, "questions");

    if (file && !json_is_object(file))
        return fail(err, ERR_INPUT, "%s must be a JSON object of questions", shown_name(path));
    if (!json_is_object(inner) || json_is_string(json_object_get(inner, "type")))
        return TAKE(file);

    json_t *settings = json_object_get(file, "x_umpire");
    return !settings || put(request, "x_umpire", json_incref(settings), err) ? json_incref(inner)
                                                                             : NULL;
}

static bool is_question(const struct given *flag)
{
    for (size_t type = 0; question_type_names[type]; type++)
        if (strcmp(flag->name, question_type_names[type]) == 0)
            return true;
    return false;
}

static json_t *read_questions(json_t *request, const struct arguments *arguments, struct error *err)
{
    const char *path = flag_value(arguments, "questions");
    CLEANUP(json)
    json_t *questions = path ? read_questions_file(request, path, err) : made(json_object(), err);

    for (size_t i = 0; questions && i < arguments->flag_count; i++)
        if (is_question(&arguments->flags[i]) &&
            !add_question(questions, &arguments->flags[i], err))
            return NULL;
    if (questions && !path && json_object_size(questions) == 0)
        return fail(err, ERR_USAGE, "ask something, with --choice, --score, --noul or --questions");
    return TAKE(questions);
}

/* A file reads the same with any line ends, and with or without a last one. */
static json_t *read_text_file(const char *path, const char *encoding, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};
    size_t length = 0;

    if (!text_file_read(&text, path, encoding, err))
        return NULL;
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] != '\r' || text.data[i + 1] != '\n')
            text.data[length++] = (char)(text.data[i] == '\r' ? '\n' : text.data[i]);
    length -= length > 0 && text.data[length - 1] == '\n';
    if (length == 0)
        log_warning("%s is empty", shown_name(path));
    return made(json_stringn_nocheck(buffer_str(&text).data, length), err);
}

static json_t *read_state_file(const char *path, const char *encoding, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    if (!text_file_read(&text, path, encoding, err))
        return NULL;
    if (!text_check_json_size(buffer_str(&text), err))
        return fail_within(err, "%s", shown_name(path));
    return json_parse(buffer_str(&text), shown_name(path), ERR_INPUT, err);
}

/* The file that holds the state, or the text itself. */
static const char *state_source(const struct arguments *arguments)
{
    const char *path = flag_value(arguments, flag_given(arguments, "state") ? "state" : "text");

    if (path)
        return path;
    return arguments->word_count > 0 ? arguments->words[0] : "-";
}

static json_t *read_state(const struct arguments *arguments, struct error *err)
{
    const char *source = state_source(arguments), *encoding = flag_value(arguments, "encoding");
    size_t count =
        arguments->word_count + flag_given(arguments, "text") + flag_given(arguments, "state");

    if (count > 1)
        return fail(err, ERR_USAGE,
                    "give one text, as one quoted word or with --text or --state; here are %zu",
                    count);
    if (count == 0 && isatty(STDIN_FILENO))
        return fail(err, ERR_USAGE, "give a text to ask about");
    if (flag_given(arguments, "state"))
        return read_state_file(source, encoding, err);
    if (arguments->word_count > 0 && !is_stdin(source))
        return text_json(str_of(source), "the text", err);
    return read_text_file(source, encoding, err);
}

static bool read_whole(struct parsed *out, const struct arguments *arguments, struct error *err)
{
    static const char *const parts[] = {"choice", "score", "noul", "questions", "text", "state"};
    const char *path = flag_value(arguments, "request");
    CLEANUP(buffer) struct buffer text = {0};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (flag_given(arguments, parts[i]))
            return fail(err, ERR_USAGE, "--request is a whole request; leave out --%s", parts[i]);
    if (arguments->word_count > 0)
        return fail(err, ERR_USAGE, "--request is a whole request; leave out the text");
    return text_file_read(&text, path, flag_value(arguments, "encoding"), err) &&
           (request_parse(out, buffer_str(&text), err) || fail_within(err, "%s", shown_name(path)));
}

static bool read_parts(struct parsed *out, const struct arguments *arguments, struct error *err)
{
    if (is_stdin(flag_value(arguments, "questions")) && is_stdin(state_source(arguments)))
        return fail(err, ERR_USAGE, "the questions and the text cannot both be standard input");
    out->json = made(json_object(), err);
    return out->json &&
           put(out->json, "questions", read_questions(out->json, arguments, err), err) &&
           put(out->json, "state", read_state(arguments, err), err) &&
           request_read(&out->request, out->json, &out->arena, err);
}

bool ask_read_request(struct parsed *out, const struct arguments *arguments, struct error *err)
{
    if (!(flag_given(arguments, "request") ? read_whole : read_parts)(out, arguments, err))
        return false;
    if (flag_given(arguments, "language"))
        out->request.language = str_of(flag_value(arguments, "language"));
    return true;
}
