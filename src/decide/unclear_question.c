#include "decide/unclear_question.h"

#include <stdint.h>
#include <utf8proc.h>

enum { BLANK = 0 };

static uint64_t mix(uint64_t hash, utf8proc_int32_t code)
{
    return (hash ^ (uint64_t)code) * 0x100000001b3; /* FNV's prime */
}

/* The same for texts that differ only in what is around and between their words. */
static uint64_t hash_words(struct str text)
{
    uint64_t hash = BLANK;
    bool after_gap = false;

    for (size_t at = 0; at < text.length;) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.length - at), &code);
        const char *category = utf8proc_category_string(code);
        bool is_gap = category[0] == 'Z' || strstr("Cc Cf", category);

        if (!is_gap)
            hash = mix(after_gap && hash != BLANK ? mix(hash, ' ') : hash, code);
        after_gap = is_gap;
        at += size > 0 ? (size_t)size : 1;
    }
    return hash;
}

static bool is_blank(struct content content)
{
    return hash_words(content.text) == BLANK;
}

bool unclear_question_is(const struct question *question)
{
    const struct question_option *options = question->options;
    uint64_t hashes[MAX_OPTIONS];

    if (question->type == QUESTION_NOUL)
        return is_blank(question->instructions) && is_blank(options[NOUL_NO].description) &&
               is_blank(options[NOUL_YES].description);
    for (size_t i = 0; i < question->option_count; i++) {
        hashes[i] = hash_words(question->type == QUESTION_SCORE ? options[i].description.text
                                                                : options[i].name);
        if (hashes[i] == BLANK && is_blank(options[i].description))
            return true;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (hashes[earlier] == hashes[i])
                return true;
    }
    return question->option_count < 2;
}
