#include "family/sequences.h"

#include "base/buffer.h"
#include "family/wording.h"

struct token_writer token_writer_begin(const struct tokenizer *tokenizer, size_t limit,
                                       struct error *err)
{
    return (struct token_writer){.tokenizer = tokenizer, .limit = limit, .err = err, .ok = true};
}

void token_writer_cleanup(struct token_writer *s)
{
    tokens_cleanup(&s->tokens);
    tokens_cleanup(&s->marks);
}

void token_writer_token(struct token_writer *s, int32_t id)
{
    token_writer_tokens(s, &id, 1);
}

void token_writer_tokens(struct token_writer *s, const int32_t *ids, size_t count)
{
    s->ok = s->ok && tokens_add(&s->tokens, ids, count, s->err);
}

static bool wants_text(const struct token_writer *s)
{
    return s->ok && s->tokens.count <= s->limit;
}

void token_writer_text(struct token_writer *s, struct str text)
{
    if (wants_text(s))
        s->ok = tokenizer_encode(s->tokenizer, text, s->limit, &s->tokens, s->err);
}

void token_writer_markup(struct token_writer *s, struct str text)
{
    if (wants_text(s))
        s->ok = tokenizer_encode_markup(s->tokenizer, text, &s->tokens, s->err);
}

void token_writer_joined(struct token_writer *s, const struct str *parts, size_t count)
{
    CLEANUP(buffer) struct buffer text = {0};

    if (!wants_text(s))
        return;
    for (size_t i = 0; i < count; i++)
        buffer_add(&text, parts[i]);
    s->ok = buffer_check(&text, s->err);
    token_writer_text(s, buffer_str(&text));
}

void token_writer_mark(struct token_writer *s)
{
    int32_t position = (int32_t)s->tokens.count;

    s->ok = s->ok && tokens_add(&s->marks, &position, 1, s->err);
}

void token_writer_mark_last(struct token_writer *s)
{
    int32_t position = (int32_t)s->tokens.count - 1;

    s->ok = s->ok && tokens_add(&s->marks, &position, 1, s->err);
}

bool token_writer_end(struct token_writer *s, struct token_run *out, struct arena *arena)
{
    if (!s->ok)
        return false;
    *out = (struct token_run){
        .ids = arena_copy(arena, s->tokens.ids, s->tokens.count, sizeof *out->ids, s->err),
        .count = s->tokens.count,
        .marks = arena_copy(arena, s->marks.ids, s->marks.count, sizeof *out->marks, s->err),
        .mark_count = s->marks.count,
    };
    s->tokens.count = s->marks.count = 0;
    s->ok = out->ids && out->marks;
    return s->ok;
}

bool plan_reserve(struct plan *plan, size_t count, struct arena *arena, struct error *err)
{
    plan->sequences = arena_alloc(arena, count, sizeof *plan->sequences, err);
    plan->sequence_count = 0;
    return plan->sequences;
}

struct sequence *plan_add(struct plan *plan, const struct token_run *parts, size_t part_count,
                          size_t output_floats, struct arena *arena, struct error *err)
{
    size_t length = 0, mark_count = 0;

    for (size_t i = 0; i < part_count; i++) {
        length += parts[i].count;
        mark_count += parts[i].mark_count;
    }

    int32_t *tokens = arena_alloc(arena, length, sizeof *tokens, err);
    uint32_t *marks = arena_alloc(arena, mark_count, sizeof *marks, err);
    float *output = arena_alloc(arena, output_floats, sizeof *output, err);

    if (!tokens || !marks || !output)
        return NULL;

    struct sequence *s = &plan->sequences[plan->sequence_count++];

    *s = (struct sequence){.tokens = tokens, .marks = marks, .output = output};
    for (const struct token_run *part = parts; part < parts + part_count; part++) {
        for (size_t i = 0; i < part->mark_count; i++)
            marks[s->mark_count++] = (uint32_t)s->length + part->marks[i];
        for (size_t i = 0; i < part->count; i++)
            tokens[s->length++] = part->ids[i];
    }
    return s;
}

bool sequences_check_path(const struct model *model, size_t tokens, struct error *err)
{
    if (tokens > model->traits.longest_path)
        return fail(err, ERR_TOO_LONG,
                    "a part of the state takes more tokens beside its question than alone, and "
                    "more than the %zu that the model reads at once",
                    model->traits.longest_path);
    return true;
}

void sequences_undo_yes_first(const struct question *question, float *logits)
{
    if (question->type == QUESTION_NOUL) {
        float yes = logits[0], no = logits[1];

        logits[NOUL_YES] = yes;
        logits[NOUL_NO] = no;
    }
}

bool sequences_encode_text(const struct model *model, const struct content *state, size_t limit,
                           struct tokens *out, struct error *err)
{
    return tokenizer_encode(model->tokenizer, state->text, limit, out, err);
}

bool sequences_encode_lines(const struct model *model, const struct content *state, size_t limit,
                            struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    if (json_is_string(state->json))
        return sequences_encode_text(model, state, limit, out, err);
    wording_write_content(&text, state);
    return buffer_check(&text, err) &&
           tokenizer_encode(model->tokenizer, buffer_str(&text), limit, out, err);
}

struct str sequences_instructions(const struct question *question)
{
    static const char *const defaults[] = {
        [QUESTION_CHOICE] = "Which of the following applies?",
        [QUESTION_SCORE] = "Rate this on the scale below.",
        [QUESTION_NOUL] = "Is this true?",
    };
    struct str given = question->instructions.text;

    return given.length > 0 ? given : str_of(defaults[question->type]);
}

bool sequences_check_vocabulary(const struct tokenizer *tokenizer, size_t rows, struct error *err)
{
    if (tokenizer_size(tokenizer) > rows)
        return fail(err, ERR_MODEL, "the tokenizer has %zu tokens, but the model embeds only %zu",
                    tokenizer_size(tokenizer), rows);
    return true;
}

void plan_assign(struct plan *plan, size_t first, size_t query)
{
    for (size_t i = first; i < plan->sequence_count; i++)
        plan->sequences[i].query = plan->queries[query];
}
