/* A state as people send it, made into the text that a person would read. See docs/text.md.
 *
 *     CLEANUP(cleaned) struct cleaned cleaned = {0};
 *     return clean_state(&cleaned, state, TEXT_FORMAT_AUTO, arena, err) && answer(cleaned.state);
 */
#pragma once

#include "api/answer.h"
#include "base/arena.h"
#include "base/buffer.h"

struct cleaned {
    struct content state; /* to answer from; the given pointers if nothing was set aside */
    struct content whole; /* with the readable text that auto set aside; else `json` is NULL */
    unsigned set_aside;   /* 1 << enum set_aside, for each */
    bool shows_nothing;   /* as in "<div><br></div>", which is kept as it is */
    json_t *owned[2];
};

/* The result borrows from `state` and `arena`. Any thread may call this. It allocates nothing for a
 * state that needs no cleaning, and fails with ERR_TOO_LONG on HTML that is too costly to parse. */
bool clean_state(struct cleaned *out, struct content state, enum text_format format,
                 struct arena *arena, struct error *err);

/* For a reviewer: appends a raw mail's `subject` and `body`, history included, as a JSON object. */
bool clean_show_mail(struct buffer *out, struct str raw, struct error *err);

/* For a report: appends those two if `text` is a raw mail that can be read, and else the text. */
void clean_show_text(struct buffer *out, struct str text);

void cleaned_cleanup(struct cleaned *cleaned);
