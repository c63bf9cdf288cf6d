/* The "pre_tokenizer" of a tokenizer.json: steps that split text into words. */
#pragma once

#include "text/fragment.h"
#include "text/regex.h"

#define GPT2_WORDS \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* Qwen3.5 keeps a combining mark with its letter, which matters in Hindi and Thai. */
#define QWEN_WORDS(letter, in_words)                                                         \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?" letter "+|\\p{N}| ?[^\\s" in_words \
    "\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define QWEN2_WORDS QWEN_WORDS("\\p{L}", "\\p{L}")
#define QWEN3_5_WORDS QWEN_WORDS("[\\p{L}\\p{M}]", "\\p{L}\\p{M}")

/* `spec` may be NULL: all the text is then one word. */
struct pretokenizer *pretokenizer_create(const json_t *spec, struct error *err);
void pretokenizer_destroy(struct pretokenizer *pretokenizer);
DEFINE_CLEANUP(pretokenizer)

/* Whether words come out in GPT-2's alphabet, which has a character for each byte. */
bool pretokenizer_spells_bytes(const struct pretokenizer *pretokenizer);
int32_t pretokenizer_byte_spelling(uint8_t byte);

/* One thread's room, and where its words go. The rest starts as zero. */
struct pretokenizer_scratch {
    bool (*take_word)(void *context, struct str word, struct error *err);
    void *context;
    struct buffer rewritten[MAX_STEPS];
    struct regex_scratch searcher;
};

void pretokenizer_scratch_cleanup(struct pretokenizer_scratch *room);

bool pretokenizer_run(const struct pretokenizer *pretokenizer, struct pretokenizer_scratch *room,
                      struct fragment fragment, struct error *err);
