/* Reads a JSON list of {"state", "format", "languages", "starve"} and prints a line of JSON for
 * each. With "starve", each allocation is first failed in turn. */
#include "api/dumps.h"
#include "base/mem.h"
#include "clean/clean.h"
#include "clean/emoji.h"
#include "clean/language.h"

#undef NDEBUG
#include <assert.h>
#include <stdio.h>

static enum text_format format_of(struct str name)
{
    size_t i = 0;

    while (text_format_names[i] && !str_is(name, text_format_names[i]))
        i++;
    assert(text_format_names[i]);
    return (enum text_format)i;
}

/* Gives how many tries failed. One that does not must give the right result. */
static long starve(struct content state, enum text_format format, const struct cleaned *right,
                   size_t allocations)
{
    long failures = 0;

    for (size_t allowed = 0; allowed < allocations + 200; allowed++) {
        size_t blocks = mem_live_blocks();
        struct arena arena = {0};
        struct cleaned out;
        struct error err;

        mem_fail_after((long)allowed, false);

        bool ok = clean_state(&out, state, format, &arena, &err);

        mem_fail_after(-1, false);
        failures += !ok;
        assert(ok ? str_equal(out.state.text, right->state.text) &&
                        str_equal(out.whole.text, right->whole.text)
                  : err.kind == ERR_MEMORY);
        cleaned_cleanup(&out);
        arena_cleanup(&arena);
        assert(mem_live_blocks() == blocks);
    }
    return failures;
}

static json_t *list_emoji(struct str text)
{
    json_t *list = json_array();

    for (struct str emoji; (emoji = emoji_next(&text)).length > 0;)
        json_array_append_new(list, json_stringn(emoji.data, emoji.length));
    return list;
}

static json_t *list_set_aside(unsigned set_aside)
{
    json_t *list = json_array();

    for (size_t i = 0; set_aside_names[i]; i++)
        if (set_aside >> i & 1)
            json_array_append_new(list, json_string(set_aside_names[i]));
    return list;
}

static json_t *answer(const json_t *job)
{
    CLEANUP(buffer) struct buffer dumped = {0};
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(cleaned) struct cleaned out = {0};
    const json_t *json = json_object_get(job, "state");
    enum text_format format = format_of(json_str(json_object_get(job, "format")));
    struct error err;
    bool is_foreign;

    if (!json_is_string(json))
        dumps_value(&dumped, json);

    struct content state = {json, json_is_string(json) ? json_str(json) : buffer_str(&dumped)};
    size_t before = mem_allocations();

    if (!clean_state(&out, state, format, &arena, &err) ||
        !language_detect_foreign(&is_foreign, out.state, json_object_get(job, "languages"), &err))
        return json_pack("{ss}", "error", err.message);

    size_t allocations = mem_allocations() - before;
    bool is_same = out.state.json == json && out.state.text.data == state.text.data;
    long failures = json_object_get(job, "starve") ? starve(state, format, &out, allocations) : 0;

    return json_pack("{sO ss% sO? so sb sI sI sb so}", "state", out.state.json, "text",
                     out.state.text.data, out.state.text.length, "whole", out.whole.json, "cleaned",
                     list_set_aside(out.set_aside), "same", is_same, "allocations",
                     (json_int_t)allocations, "failures", (json_int_t)failures, "foreign",
                     is_foreign, "emoji", list_emoji(out.state.text));
}

int main(void)
{
    struct error err;

    json_setup();

    CLEANUP(json) json_t *jobs = json_read("-", ERR_INPUT, &err);

    for (size_t i = 0; i < json_array_size(jobs); i++) {
        CLEANUP(json) json_t *result = answer(json_array_get(jobs, i));

        json_dumpf(result, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
    }
    if (!jobs)
        fprintf(stderr, "%s\n", err.message);
    return !jobs;
}
