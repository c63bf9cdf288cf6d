#include "base/json.h"

#include "base/file.h"
#include "base/mem.h"

enum { FILE_LIMIT = 256 << 20 };

static void *allocate(size_t size)
{
    struct error ignored;

    return mem_resize(NULL, size, 1, &ignored);
}

void json_setup(void)
{
    json_set_alloc_funcs(allocate, mem_free);
    json_object_seed(0);
}

json_t *json_parse(struct str text, const char *name, enum error_kind kind, struct error *err)
{
    const struct str bom = STR("\xef\xbb\xbf");
    json_error_t problem;

    if (str_starts_with(text, STR("\xff\xfe")) || str_starts_with(text, STR("\xfe\xff")))
        return fail(err, kind, "%s is UTF-16; save it as UTF-8", name);
    if (str_starts_with(text, bom))
        text = (struct str){text.data + bom.length, text.length - bom.length};

    json_t *value =
        json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    if (value)
        return value;
    if (problem.text[0] == '\0') /* jansson words nothing when an allocation fails */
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
