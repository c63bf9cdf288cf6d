#include "base/json.h"

#include "base/file.h"
#include "base/mem.h"
#include "base/numbers.h"

enum { FILE_LIMIT = 256 << 20 };

/* jansson's lexer ignores a failure to grow its token buffer, and then drops a byte or crashes. So
 * the first allocation that fails in a parse gets a spare block instead, and the input ends there,
 * which keeps that buffer from growing again. jansson handles any other failure. */
struct json_input {
    struct str unread;
    void *chunk; /* jansson's read buffer, which lasts as long as the parse */
    size_t chunk_bytes;
    void *spare;
    size_t spare_bytes;
    bool is_out_of_memory;
};

static _Thread_local struct json_input *current_input;

static void *allocate(size_t size)
{
    struct json_input *input = current_input;
    struct error ignored;
    void *block = mem_resize(NULL, size, 1, &ignored);

    if (block || !input)
        return block;
    input->is_out_of_memory = true;
    if (input->chunk) /* 0xff is never UTF-8, so the lexer stops at its next byte */
        memset(input->chunk, 0xff, input->chunk_bytes);
    return size <= input->spare_bytes ? TAKE(input->spare) : NULL;
}

void json_setup(void)
{
    json_set_alloc_funcs(allocate, mem_free);
    json_object_seed(0);
}

static size_t read_chunk(void *out, size_t room, void *context)
{
    struct json_input *input = context;

    if (input->is_out_of_memory || input->unread.length == 0)
        return 0;
    input->chunk = out;
    input->chunk_bytes = min_size(room, input->unread.length);
    memcpy(out, input->unread.data, input->chunk_bytes);
    input->unread.data += input->chunk_bytes;
    input->unread.length -= input->chunk_bytes;
    return input->chunk_bytes;
}

json_t *json_load_text(struct str text, size_t flags, json_error_t *problem)
{
    /* The token buffer doubles. The spare's pages stay untouched unless it is used. */
    struct json_input input = {text, .spare_bytes = 2 * text.length + 64};
    struct error ignored;

    problem->text[0] = '\0';
    input.spare = mem_resize(NULL, input.spare_bytes, 1, &ignored);
    if (!input.spare)
        return NULL;
    current_input = &input;
    CLEANUP(json) json_t *value = json_load_callback(read_chunk, &input, flags, problem);
    current_input = NULL;
    mem_free(input.spare);
    if (!input.is_out_of_memory)
        return TAKE(value);
    problem->text[0] = '\0';
    return NULL;
}

size_t json_count_values(struct str text)
{
    size_t values = 1;
    bool quoted = false, just_opened = false;

    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];

        if (quoted) {
            i += c == '\\';
            quoted = c != '"';
        } else if ((unsigned char)c > ' ') {
            values += c == ',' || (just_opened && c != ']' && c != '}');
            just_opened = c == '[' || c == '{';
            quoted = c == '"';
        }
    }
    return values;
}

json_t *json_parse(struct str text, const char *name, enum error_kind kind, struct error *err)
{
    json_error_t problem;

    if (str_starts_with(text, STR("\xff\xfe")) || str_starts_with(text, STR("\xfe\xff")))
        return fail(err, kind, "%s is UTF-16; save it as UTF-8", name);
    text = str_without_bom(text);

    json_t *value = json_load_text(text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (value)
        return value;
    if (problem.text[0] == '\0')
        return fail(err, ERR_MEMORY, "out of memory");
    if (json_error_code(&problem) == json_error_invalid_utf8)
        return fail(err, kind, "%s: line %d is not UTF-8; save it as UTF-8", name, problem.line);
    return fail(err, kind, "%s: bad JSON at line %d, column %d: %s", name, problem.line,
                problem.column, problem.text);
}

json_t *json_read(const char *path, enum error_kind kind, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    if (!file_read(path, FILE_LIMIT, &text, err))
        return NULL;
    return json_parse(buffer_str(&text), strcmp(path, "-") == 0 ? "standard input" : path, kind,
                      err);
}

bool json_has_string(const json_t *array, struct str text)
{
    size_t index;
    const json_t *item;

    json_array_foreach (array, index, item)
        if (json_is_string(item) && str_equal(json_str(item), text))
            return true;
    return false;
}
