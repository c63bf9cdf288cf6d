#include "family/chat_prompt.h"

#include "base/numbers.h"
#include "family/wording.h"

#include <math.h>
#include <stdio.h>

/* Writes the text of a prompt, and turns it into tokens. */
struct writer {
    const struct chat_style *style;
    const struct question *question;
    struct wording wording;
    struct buffer text, quoted;
    struct token_writer token_writer;
    struct arena *arena;
};

static void writer_cleanup(struct writer *w)
{
    buffer_cleanup(&w->text);
    buffer_cleanup(&w->quoted);
    token_writer_cleanup(&w->token_writer);
}

/* Moves the text so far to the token_writer. It holds a user's words, so it is quoted. */
static void flush_text(struct writer *w)
{
    struct token_writer *s = &w->token_writer;

    chat_format_quote(&w->quoted, &w->style->format, buffer_str(&w->text));
    s->ok = s->ok && buffer_check(&w->text, s->err) && buffer_check(&w->quoted, s->err) &&
            tokenizer_encode_continued(s->tokenizer, buffer_str(&w->quoted), s->limit, &s->tokens,
                                       s->err);
    buffer_clear(&w->text);
    buffer_clear(&w->quoted);
}

static void write_verbatim(struct buffer *out, const struct content *content)
{
    buffer_add(out, content->text);
}

static void write_text(struct writer *w, const char *key)
{
    buffer_add(&w->text, wording_text(w->wording, key));
}

static void write_instructions(struct writer *w)
{
    write_text(w, "before_instructions");
    buffer_add(&w->text, wording_instructions(w->wording, w->question));
}

static void write_noul(struct writer *w)
{
    static const size_t order[] = {NOUL_YES, NOUL_NO};

    for (size_t i = 0; i < COUNT_OF(order); i++) {
        struct str meaning = w->question->options[order[i]].description.text;

        if (meaning.length > 0) {
            write_text(w, order[i] == NOUL_YES ? "before_true" : "before_false");
            buffer_add(&w->text, meaning);
        }
    }
    write_text(w, "after_noul");
}

static void write_lettered(struct writer *w, bool reversed)
{
    size_t count = w->question->option_count;

    for (size_t i = 0; i < count; i++) {
        wording_write_letter(&w->text, w->wording, i);
        wording_write_option(&w->text, w->question, reversed ? count - 1 - i : i, write_verbatim);
    }
    write_text(w, "after_options");
}

static void end_turn(struct writer *w)
{
    flush_text(w);
    token_writer_tokens(&w->token_writer, w->style->closing.ids, w->style->closing.count);
}

/* Ends a branch that is read at its last token alone. */
static bool end_stem(struct writer *w, struct branch *branch)
{
    token_writer_mark_last(&w->token_writer);
    return token_writer_end(&w->token_writer, &branch->passage, w->arena);
}

static bool add_lettered(struct writer *w, struct branch *branch, bool reversed)
{
    size_t count = w->question->option_count;
    bool noul = w->question->type == QUESTION_NOUL;
    const struct spellings *answers = noul ? w->style->no_yes : w->style->letters;
    int32_t *targets = arena_alloc(w->arena, count, sizeof *answers, w->token_writer.err);

    if (!targets)
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(targets + i * SPELLINGS, &answers[reversed ? count - 1 - i : i], sizeof *answers);
    branch->targets = targets;
    branch->per_mark = count * SPELLINGS;

    write_instructions(w);
    if (noul)
        write_noul(w);
    else
        write_lettered(w, reversed);
    end_turn(w);
    return end_stem(w, branch);
}

/* A small model tells a noul's two criteria apart much better than "yes" from "no". */
static bool names_are_topics(const struct question *question)
{
    if (question->type == QUESTION_NOUL)
        return question->options[NOUL_NO].description.text.length > 0 &&
               question->options[NOUL_YES].description.text.length > 0;
    return question->type == QUESTION_CHOICE;
}

/* What the reply would say for an option. A name such as "b" or "12" says nothing. */
static void write_name(struct writer *w, size_t index)
{
    const struct question *question = w->question;
    const struct question_option *option = &question->options[index];
    bool mere_key = question->type != QUESTION_CHOICE || option->name.length <= 2;

    buffer_add_char(&w->text, ' ');
    if (question->type == QUESTION_NOUL && !names_are_topics(question))
        buffer_add(&w->text, index == NOUL_YES ? STR("yes") : STR("no"));
    else if (mere_key && option->description.text.length > 0)
        buffer_add(&w->text, option->description.text);
    else
        wording_write_name(&w->text, option->name);
}

/* A name's first token is read on the stem, and its last need not be run. */
static bool add_name(struct writer *w, struct branch *branch, size_t index, int32_t *first)
{
    struct token_run name;

    write_name(w, index);
    flush_text(w);
    if (!token_writer_end(&w->token_writer, &name, w->arena))
        return false;

    size_t rest = name.count > 0 ? name.count - 1 : 0;
    uint32_t *marks = arena_alloc(w->arena, rest, sizeof *marks, w->token_writer.err);

    for (size_t i = 0; marks && i < rest; i++)
        marks[i] = (uint32_t)i;
    *first = name.count > 0 ? name.ids[0] : -1;
    *branch = (struct branch){
        .passage = {.ids = name.ids, .count = rest, .marks = marks, .mark_count = rest},
        .targets = name.ids + name.count - rest,
        .per_mark = 1,
        .continues_first = true,
    };
    return marks;
}

static bool add_likelihood(struct writer *w, struct branch *branches)
{
    size_t count = w->question->option_count;
    int32_t *firsts = arena_alloc(w->arena, count, sizeof *firsts, w->token_writer.err);
    bool topics = names_are_topics(w->question);

    write_instructions(w);
    if (w->question->type == QUESTION_NOUL && !topics)
        write_noul(w);
    end_turn(w);
    write_text(w, topics ? "topic_reply" : "answer_reply");
    flush_text(w);
    if (!firsts || !end_stem(w, &branches[0]))
        return false;
    branches[0].targets = firsts;
    branches[0].per_mark = count;
    for (size_t i = 0; i < count; i++)
        if (!add_name(w, &branches[1 + i], i, &firsts[i]))
            return false;
    return true;
}

static void measure(struct chat_prompt *prompt)
{
    for (size_t i = 0; i < prompt->branch_count; i++) {
        const struct branch *branch = &prompt->branches[i];
        size_t above = branch->continues_first ? prompt->branches[0].passage.count : 0;

        prompt->tokens += branch->passage.count;
        prompt->longest_path = max_size(prompt->longest_path, above + branch->passage.count);
    }
}

bool chat_prompt_init(struct chat_prompt *prompt, const struct chat_style *style,
                      const struct question *question, enum readout readout, struct wording wording,
                      size_t limit, struct arena *arena, struct error *err)
{
    size_t orders = question->type == QUESTION_CHOICE ? 2 : 1; /* levels keep theirs */
    size_t count = readout == READOUT_LETTERS ? orders : 1 + question->option_count;
    struct branch *branches = arena_alloc(arena, count, sizeof *branches, err);
    CLEANUP(writer)
    struct writer w = {.style = style, .question = question, .wording = wording, .arena = arena};

    w.token_writer = token_writer_begin(style->tokenizer, limit, err);
    if (!branches)
        return false;
    if (readout == READOUT_LIKELIHOOD && !add_likelihood(&w, branches))
        return false;
    for (size_t i = 0; readout == READOUT_LETTERS && i < orders; i++)
        if (!add_lettered(&w, &branches[i], i > 0))
            return false;
    *prompt = (struct chat_prompt){readout, question->option_count, branches, count};
    measure(prompt);
    return readout != READOUT_LIKELIHOOD ||
           (chat_encode_state(style, wording_text(wording, "no_state"), SIZE_MAX,
                              &w.token_writer.tokens, err) &&
            token_writer_end(&w.token_writer, &prompt->no_state, arena));
}

static double log_add(double a, double b)
{
    double high = fmax(a, b);

    return isinf(high) ? high : high + log1p(exp(fmin(a, b) - high));
}

/* An answer's spellings are summed, and its orders averaged in log space. Gives the share of
 * the model's reply that all the answers hold. */
static double read_letters(const struct chat_prompt *prompt, const struct sequence *sequences,
                           float *out)
{
    double orders = (double)prompt->branch_count, mass = 0;

    for (size_t i = 0; i < prompt->option_count; i++) {
        double sum = 0;

        for (size_t order = 0; order < prompt->branch_count; order++) {
            double spelled = -INFINITY;

            for (size_t j = 0; j < SPELLINGS; j++)
                spelled = log_add(spelled, sequences[order].output[i * SPELLINGS + j]);
            sum += spelled;
            mass += exp(spelled);
        }
        out[i] = (float)(sum / orders);
    }
    return mass / orders;
}

static void read_names(const struct chat_prompt *prompt, const struct sequence *sequences,
                       float *out)
{
    const struct sequence *rest = sequences + 1;

    for (size_t i = 0; i < prompt->option_count; i++) {
        size_t length = prompt->branches[1 + i].passage.count;
        double sum = sequences[0].output[i];

        for (size_t j = 0; j < length; j++)
            sum += rest->output[j];
        rest += length > 0;
        out[i] = (float)sum;
    }
}

double chat_prompt_read(const struct chat_prompt *prompt, const struct sequence *sequences,
                        float *log_probabilities)
{
    if (prompt->readout == READOUT_LETTERS)
        return read_letters(prompt, sequences, log_probabilities);
    read_names(prompt, sequences, log_probabilities);
    return 1; /* the model was not shown the names, so it cannot stray from them */
}

/* The word alone, and after a space as byte-level and SentencePiece vocabularies write one. */
static bool spell(struct spellings *out, const struct tokenizer *tokenizer, const char *word,
                  const char *capitalised, struct error *err)
{
    static const char *const spaces[] = {"", "Ġ", "▁"};
    bool found = false;

    for (size_t i = 0; i < SPELLINGS; i++) {
        const char *form = i < COUNT_OF(spaces) ? word : capitalised;
        char piece[16];

        snprintf(piece, sizeof piece, "%s%s", spaces[i % COUNT_OF(spaces)], form ? form : "");
        out->ids[i] = form ? tokenizer_find(tokenizer, str_of(piece)) : -1;
        found = found || out->ids[i] >= 0;
    }
    return found || fail(err, ERR_MODEL, "its vocabulary has no token for \"%s\"", word);
}

static bool spell_answers(struct chat_style *style, struct error *err)
{
    for (size_t i = 0; i < CHAT_LETTERS; i++)
        if (!spell(&style->letters[i], style->tokenizer, (char[]){(char)('A' + i), 0}, NULL, err))
            return false;
    return spell(&style->no_yes[NOUL_NO], style->tokenizer, "no", "No", err) &&
           spell(&style->no_yes[NOUL_YES], style->tokenizer, "yes", "Yes", err);
}

/* SentencePiece opens a text with a space, which belongs after "[INST]" but not on a new line. */
bool chat_encode_state(const struct chat_style *style, struct str state, size_t limit,
                       struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    chat_format_quote(&text, &style->format, state);
    if (!buffer_check(&text, err))
        return false;
    if (str_ends_with(style->format.before, STR("\n")))
        return tokenizer_encode_continued(style->tokenizer, buffer_str(&text), limit, out, err);
    return tokenizer_encode(style->tokenizer, buffer_str(&text), limit, out, err);
}

bool chat_style_init(struct chat_style *style, int32_t begin_token, struct arena *arena,
                     struct error *err)
{
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(style->tokenizer, SIZE_MAX, err);

    if (style->format.bos && begin_token >= 0)
        token_writer_token(&s, begin_token);
    token_writer_markup(&s, style->format.before);
    token_writer_end(&s, &style->opening, arena);
    token_writer_markup(&s, style->format.after);
    if (!token_writer_end(&s, &style->closing, arena))
        return false;
    if (style->opening.count == 0)
        return fail(err, ERR_INPUT, "\"chat_format\": \"before\" must not be empty");
    return spell_answers(style, err);
}
