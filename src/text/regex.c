#include "text/regex.h"

#include "base/buffer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* White_Space. PCRE2's own \s also takes U+180E. */
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

struct regex {
    pcre2_general_context *memory;
    pcre2_code *code;
};

static void *allocate(PCRE2_SIZE size, void *unused)
{
    struct error ignored;

    (void)unused;
    return mem_resize(NULL, size, 1, &ignored);
}

static void release(void *block, void *unused)
{
    (void)unused;
    mem_free(block);
}

static void *fail_with_code(struct error *err, int code)
{
    PCRE2_UCHAR reason[128] = "";

    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
        return fail(err, ERR_MEMORY, "out of memory");
    pcre2_get_error_message(code, reason, sizeof reason);
    return fail(err, ERR_MODEL, "a tokenizer's pattern failed: %s", reason);
}

/* Spells out \s and \S, and refuses the set operations that PCRE2 would read as plain text. */
static bool translate(struct str pattern, struct buffer *out, struct error *err)
{
    bool in_class = false;

    for (size_t i = 0; i < pattern.length; i++) {
        struct str rest = {pattern.data + i, pattern.length - i};
        struct str item = {rest.data, rest.data[0] == '\\' && rest.length > 1 ? 2 : 1};

        i += item.length - 1;
        if (in_class && (str_is(item, "[") || str_starts_with(rest, STR("&&"))))
            return fail(err, ERR_MODEL,
                        "the pattern \"%.*s\" nests classes, which is not supported",
                        STR_BRIEF(pattern));
        if (str_is(item, "[") || str_is(item, "]"))
            in_class = str_is(item, "[");
        else if (str_is(item, "\\s"))
            item = in_class ? STR(SPACES) : STR("[" SPACES "]");
        else if (str_is(item, "\\S") && !in_class)
            item = STR("[^" SPACES "]");
        buffer_add(out, item);
    }
    return buffer_check(out, err);
}

static bool compile(struct regex *regex, struct str pattern, uint32_t options, struct error *err)
{
    pcre2_compile_context *context = pcre2_compile_context_create(regex->memory);
    int code = PCRE2_ERROR_NOMEMORY;
    PCRE2_SIZE offset;

    if (context)
        regex->code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.length, PCRE2_UTF | options,
                                    &code, &offset, context);
    pcre2_compile_context_free(context);
    if (!regex->code)
        return fail_with_code(err, code);
    pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
    return true;
}

struct regex *regex_create(struct str pattern, bool literal, struct error *err)
{
    const uint32_t syntax = PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    CLEANUP(regex) struct regex *regex = mem_alloc(1, sizeof *regex, err);
    CLEANUP(buffer) struct buffer translated = {0};
    uint32_t matches_empty = 0;

    if (!regex || (!literal && !translate(pattern, &translated, err)))
        return NULL;
    regex->memory = pcre2_general_context_create(allocate, release, NULL);
    if (!regex->memory)
        return fail_with_code(err, PCRE2_ERROR_NOMEMORY);
    if (!compile(regex, literal ? pattern : buffer_str(&translated),
                 literal ? PCRE2_LITERAL : syntax, err))
        return NULL;
    pcre2_pattern_info(regex->code, PCRE2_INFO_MATCHEMPTY, &matches_empty);
    if (matches_empty)
        return fail(err, ERR_MODEL, "the pattern \"%.*s\" matches empty text", STR_BRIEF(pattern));
    return TAKE(regex);
}

struct regex *regex_read(struct fields *step)
{
    const json_t *pattern = field_object(step, "pattern");
    const json_t *literal = json_object_get(pattern, "String");
    const json_t *text = literal ? literal : json_object_get(pattern, "Regex");

    if (!json_is_string(text))
        field_reject(step, "pattern", "must hold a \"String\" or a \"Regex\"");
    return step->ok ? regex_create(json_str(text), literal, step->err) : NULL;
}

void regex_destroy(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_code_free(regex->code);
    pcre2_general_context_free(regex->memory);
    mem_free(regex);
}

void regex_scratch_cleanup(struct regex_scratch *searcher)
{
    pcre2_match_data_free(searcher->data);
}

bool regex_find(const struct regex *regex, struct regex_scratch *searcher, struct str text,
                size_t from, struct regex_match *out, struct error *err)
{
    if (!searcher->data)
        searcher->data = pcre2_match_data_create(1, regex->memory);
    if (!searcher->data)
        return fail_with_code(err, PCRE2_ERROR_NOMEMORY);

    int code = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.length, from,
                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, searcher->data, NULL);
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(searcher->data);

    if (code < 0 && code != PCRE2_ERROR_NOMATCH)
        return fail_with_code(err, code);
    *out = code < 0 ? (struct regex_match){text.length, text.length}
                    : (struct regex_match){found[0], found[1]};
    return true;
}
