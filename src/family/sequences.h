/* What every family needs to turn questions into a plan's sequences. In `room`:
 *
 *     CLEANUP(token_writer) struct token_writer s = token_writer_begin(model->tokenizer, longest,
 * err); token_writer_text(&s, question->instructions.text); token_writer_mark(&s);
 *     token_writer_token(&s, mask);
 *     return token_writer_end(&s, &prompt, arena);
 *
 * and in `plan`, after plan_reserve():
 *
 *     struct token_run parts[] = {prompt, token_run_of(window.ids, window.count)};
 *     return plan_add(plan, parts, COUNT_OF(parts), output_floats, arena, err);
 */
#pragma once

#include "family/family.h"

/* A run of tokens, with the positions in it that are read. */
struct token_run {
    const int32_t *ids;
    size_t count;
    const uint32_t *marks; /* ascending */
    size_t mark_count;
};

static inline struct token_run token_run_of(const int32_t *ids, size_t count)
{
    return (struct token_run){.ids = ids, .count = count};
}

/* Writes token runs. A failure is remembered, so check once, with token_writer_end(). */
struct token_writer {
    const struct tokenizer *tokenizer;
    size_t limit; /* text past this many tokens may be left out: the token run is too long anyway */
    struct tokens tokens, marks;
    struct error *err;
    bool ok;
};

struct token_writer token_writer_begin(const struct tokenizer *tokenizer, size_t limit,
                                       struct error *err);
void token_writer_cleanup(struct token_writer *s);

void token_writer_token(struct token_writer *s, int32_t id);
void token_writer_tokens(struct token_writer *s, const int32_t *ids, size_t count);

/* As tokenizer_encode() and tokenizer_encode_markup(). */
void token_writer_text(struct token_writer *s, struct str text);
void token_writer_markup(struct token_writer *s, struct str text);

/* Tokenizes the parts as one text. */
void token_writer_joined(struct token_writer *s, const struct str *parts, size_t count);

/* The next token is read. */
void token_writer_mark(struct token_writer *s);

/* The token just written is read. */
void token_writer_mark_last(struct token_writer *s);

/* Moves what was written into the arena, which leaves the token_writer ready for another token run.
 */
bool token_writer_end(struct token_writer *s, struct token_run *out, struct arena *arena);

/* Makes room for at most `count` sequences. */
bool plan_reserve(struct plan *plan, size_t count, struct arena *arena, struct error *err);

/* Appends a sequence of the joined parts, with zeroed room for `output_floats`. The caller sets
 * its parent and detail. */
struct sequence *plan_add(struct plan *plan, const struct token_run *parts, size_t part_count,
                          size_t output_floats, struct arena *arena, struct error *err);

/* Sets the room and overhead of a query whose own tokens share a path of `longest` with the state.
 */
static inline void query_fit(struct query *query, size_t own_tokens, size_t longest)
{
    query->overhead = own_tokens;
    query->room = own_tokens < longest ? longest - own_tokens : 0;
}

/* Where a model was trained on a state and its question as one text, a token can span the seam
 * between them. So `plan` makes text of the window again, with tokenizer_decode(), and tokenizes
 * the whole. `room` allows this many more tokens for it, and `plan` checks that they were enough.
 */
enum { SEAM_TOKENS = 8 };

bool sequences_check_path(const struct model *model, size_t tokens, struct error *err);

/* For a prompt that lists a noul's "yes" before its "no": the option at a place in the list. */
static inline size_t sequences_yes_first(const struct question *question, size_t place)
{
    return question->type == QUESTION_NOUL ? 1 - place : place;
}

/* Puts the logits of such a list in the order of the question's options. */
void sequences_undo_yes_first(const struct question *question, float *logits);

/* Whether it is the made-up question of a sample pass, which has no id. */
static inline bool sequences_is_sample(const struct question *question)
{
    return !question->id.data;
}

/* A family's `encode`, where the state's text is tokenized as it stands. */
bool sequences_encode_text(const struct model *model, const struct content *state, size_t limit,
                           struct tokens *out, struct error *err);

/* The same, but JSON is written as `key: value` lines. */
bool sequences_encode_lines(const struct model *model, const struct content *state, size_t limit,
                            struct tokens *out, struct error *err);

/* A question's instructions, or a neutral wording for its type if it has none. */
struct str sequences_instructions(const struct question *question);

/* False, with the reason, if the tokenizer has ids beyond an embedding table of `rows`. */
bool sequences_check_vocabulary(const struct tokenizer *tokenizer, size_t rows, struct error *err);

/* Says that the sequences from `first` on serve only that query, so a cascade may skip them. */
void plan_assign(struct plan *plan, size_t first, size_t query);
