#include "base/json.h"

#include "base/file.h"
#include "base/mem.h"

#include <setjmp.h>
#include <stdlib.h>

enum { FILE_LIMIT = 256 << 20 };

/* When an allocation fails inside its parser, jansson drops a byte of the input or crashes. So we
 * jump out of the parser instead, and free what it had built. */
struct parse {
    jmp_buf escape;
    void **blocks; /* each when it was allocated, and again when it was freed */
    size_t count, capacity, allocations;
};

static _Thread_local struct parse *parse_under_way;

static void *allocate(size_t size)
{
    struct parse *p = parse_under_way;
    struct error ignored;

    if (!p)
        return mem_resize(NULL, size, 1, &ignored);
    if (!mem_reserve(&p->blocks, &p->capacity, 2 * ++p->allocations, sizeof(void *), &ignored) ||
        !(p->blocks[p->count] = mem_resize(NULL, size, 1, &ignored)))
        longjmp(p->escape, 1);
    return p->blocks[p->count++];
}

static void release(void *block)
{
    struct parse *p = parse_under_way;

    if (p)
        p->blocks[p->count++] = block;
    mem_free(block);
}

void json_setup(void)
{
    json_set_alloc_funcs(allocate, release);
    json_object_seed(0);
}

static int compare_addresses(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(void *));
}

/* A block that is listed an odd number of times was never freed. */
static void free_unfreed(struct parse *p)
{
    if (p->count > 0)
        qsort(p->blocks, p->count, sizeof *p->blocks, compare_addresses);
    for (size_t i = 0; i < p->count; i++) {
        if (i + 1 < p->count && p->blocks[i] == p->blocks[i + 1])
            i++;
        else
            mem_free(p->blocks[i]);
    }
}

static json_t *load_or_escape(struct parse *p, struct str text, size_t flags, json_error_t *problem)
{
    if (setjmp(p->escape) == 0)
        return json_loadb(text.length ? text.data : "", text.length, flags, problem);
    free_unfreed(p);
    problem->text[0] = '\0';
    return NULL;
}

json_t *json_load_text(struct str text, size_t flags, json_error_t *problem)
{
    struct parse parse = {0};

    parse_under_way = &parse;
    json_t *value = load_or_escape(&parse, text, flags, problem);
    parse_under_way = NULL;
    mem_free(parse.blocks);
    return value;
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
