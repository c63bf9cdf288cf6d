/* A state as people send it, made into the text that a person would read. See docs/text.md.
 *
 *     CLEANUP(cleaned) struct cleaned cleaned = {0};
 *     return clean_state(&cleaned, state, TEXT_FORMAT_AUTO, arena, err) && answer(cleaned.state);
 */
#pragma once

#include "api/question.h"
#include "base/arena.h"

enum text_format {
    TEXT_FORMAT_DEFAULT, /* read as auto */
    TEXT_FORMAT_AUTO,
    TEXT_FORMAT_PLAIN,
    TEXT_FORMAT_EMAIL,
    TEXT_FORMAT_HTML,
};

enum set_aside {
    SET_ASIDE_MARKUP,
    SET_ASIDE_HIDDEN_TEXT,
    SET_ASIDE_QUOTED_HISTORY,
    SET_ASIDE_SIGNATURE,
    SET_ASIDE_FOOTER,
    SET_ASIDE_INVISIBLE_CHARACTERS,
    SET_ASIDE_COUNT,
};

/* Both end with NULL. */
extern const char *const text_format_names[];
extern const char *const set_aside_names[];

struct cleaned {
    struct content state; /* to answer from; the given pointers if nothing was set aside */
    struct content whole; /* with the readable text that auto set aside; else `json` is NULL */
    unsigned set_aside;   /* 1 << enum set_aside, for each */
    json_t *owned[2];
};

/* The result borrows from `state` and `arena`. Any thread may call this. It allocates nothing for a
 * state that needs no cleaning, and fails with ERR_TOO_LONG on HTML that is too costly to parse. */
bool clean_state(struct cleaned *out, struct content state, enum text_format format,
                 struct arena *arena, struct error *err);

void cleaned_cleanup(struct cleaned *cleaned);
