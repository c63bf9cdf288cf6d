#include "train/token_rows.h"

#include "base/log.h"
#include "clean/clean.h"
#include "decide/windows.h"
#include "learn/dataset_run.h"
#include "learn/long_states.h"

#include <math.h>

/* The most that `calibrate` reads of a row, and the daemon of one that it cuts. */
enum { LONGEST_STATE = 1 << 18, REFUSALS_SHOWN = 5 };

static bool encode(struct tokens *out, const struct token_rows *rows, size_t example,
                   const struct tuned_reader *reader, size_t limit, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(cleaned) struct cleaned cleaned = {0};

    return clean_state(&cleaned, rows->dataset->examples[example].request.state, rows->format,
                       &arena, err) &&
           tuned_reader_encode(reader, &cleaned.state, limit, out, err);
}

/* Reading all costs many times more. It is needed where a question asks whether something is
 * anywhere in a text, and where too few long rows are set aside to vouch for their start alone. */
static bool choose_long_state(struct token_rows *rows, const struct tuned_reader *reader,
                              bool all_labelled, struct error *err)
{
    const struct dataset *dataset = rows->dataset;
    CLEANUP(mem) bool *is_long = mem_alloc(dataset->example_count, sizeof *is_long, err);
    size_t long_rows = 0;

    for (size_t e = 0; is_long && e < dataset->example_count; e++) {
        CLEANUP(tokens) struct tokens tokens = {0};

        if (rows->uses[e] != USE_STOP && rows->uses[e] != USE_JUDGE)
            continue;
        if (!encode(&tokens, rows, e, reader, reader->room, err) &&
            !dataset_run_is_refusal(err->kind))
            return false;
        long_rows += is_long[e] = tokens.count > reader->room;
    }
    rows->long_state = LONG_STATE_CUT;
    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++) {
        size_t labelled = all_labelled ? long_rows : 0;

        for (size_t s = 0; is_long && !all_labelled && s < t->count; s++)
            labelled += is_long[t->samples[s].example];
        if (t->question.type == QUESTION_NOUL || t->question.combine || labelled < FEWEST_LONG_ROWS)
            rows->long_state = LONG_STATE_WINDOWS;
    }
    return is_long;
}

static bool read_row(struct token_rows *rows, size_t example, const struct tuned_reader *reader,
                     struct arena *arena, struct error *err)
{
    struct token_row *row = &rows->each[example];
    size_t limit = rows->long_state == LONG_STATE_WINDOWS ? LONGEST_STATE : reader->room;
    CLEANUP(tokens) struct tokens tokens = {0};

    if (!encode(&tokens, rows, example, reader, limit, err))
        return false;
    if (tokens.count > limit && rows->long_state != LONG_STATE_CUT)
        return fail(err, ERR_TOO_LONG, "the state has more than %zu tokens", limit);

    struct window state = {arena_copy(arena, tokens.ids, tokens.count, sizeof *tokens.ids, err),
                           tokens.count};
    if (!state.ids)
        return false;

    struct windows division = rows->long_state == LONG_STATE_CUT
                                  ? windows_cut(reader->tokenizer, state, reader->room, false)
                                  : windows_cover(state.count, reader->room);
    struct window *windows = arena_alloc(arena, division.count, sizeof *windows, err);

    for (size_t w = 0; windows && w < division.count; w++) {
        windows[w] = windows_at(&division, reader->tokenizer, state, w);
        row->tokens += tuned_overhead(reader) + windows[w].count;
    }
    row->windows = windows;
    row->window_count = division.count;
    rows->long_rows += state.count > reader->room;
    if (division.count > rows->most_windows)
        rows->most_windows = division.count;
    return windows;
}

bool token_rows_read(struct token_rows *rows, const struct tuned_reader *reader, bool all_labelled,
                     struct arena *arena, struct error *err)
{
    const struct dataset *dataset = rows->dataset;
    size_t topics = dataset->topic_count, refused = 0;
    struct target *targets =
        arena_alloc(arena, dataset->example_count, topics * sizeof *targets, err);

    rows->each = arena_alloc(arena, dataset->example_count, sizeof *rows->each, err);
    rows->first_outputs = arena_alloc(arena, topics, sizeof *rows->first_outputs, err);
    if (!targets || !rows->each || !rows->first_outputs ||
        (!rows->long_state && !choose_long_state(rows, reader, all_labelled, err)))
        return false;
    for (size_t t = 1; t < topics; t++)
        rows->first_outputs[t] =
            rows->first_outputs[t - 1] + dataset->topics[t - 1].question.option_count;
    for (size_t e = 0; e < dataset->example_count; e++) {
        rows->each[e].targets = targets + e * topics;
        if (rows->uses[e] == USE_NONE || read_row(rows, e, reader, arena, err))
            continue;
        if (!dataset_run_is_refusal(err->kind))
            return false;
        row_blame(dataset->name, dataset->examples[e].line, err);
        if (refused++ < REFUSALS_SHOWN)
            log_warning("%s", err->message);
        rows->uses[e] = USE_NONE;
    }
    if (refused > 0)
        log_warning("%zu of the %zu rows cannot be read, and are left out", refused,
                    dataset->example_count);
    *err = (struct error){0};
    return true;
}

void token_rows_label(struct token_rows *rows, const float *taught, size_t outputs)
{
    const struct dataset *dataset = rows->dataset;

    for (size_t t = 0; t < dataset->topic_count; t++) {
        const struct topic *topic = &dataset->topics[t];

        for (size_t e = 0; e < dataset->example_count; e++)
            rows->each[e].targets[t].label = NO_LABEL;
        for (const struct sample *s = topic->samples; s < topic->samples + topic->count; s++) {
            const float *p = taught ? taught + s->example * outputs + rows->first_outputs[t] : NULL;

            rows->each[s->example].targets[t] =
                (struct target){s->label, p && !isnan(p[0]) ? p : NULL};
        }
    }
    for (size_t e = 0; e < dataset->example_count; e++) {
        bool labelled = false;

        for (size_t t = 0; t < dataset->topic_count; t++)
            labelled |= rows->each[e].targets[t].label != NO_LABEL;
        rows->uses[e] = labelled ? rows->uses[e] : USE_NONE;
    }
}

size_t token_rows_count(const struct token_rows *rows, enum row_use use)
{
    size_t count = 0;

    for (size_t e = 0; e < rows->dataset->example_count; e++)
        count += rows->uses[e] == use;
    return count;
}

size_t token_rows_tokens(const struct token_rows *rows, enum row_use use)
{
    size_t tokens = 0;

    for (size_t e = 0; e < rows->dataset->example_count; e++)
        tokens += rows->uses[e] == use ? rows->each[e].tokens : 0;
    return tokens;
}

void token_rows_hash(struct sha256 *hash, const struct token_rows *rows)
{
    const struct dataset *dataset = rows->dataset;

    sha256_add(hash, rows->uses, dataset->example_count * sizeof *rows->uses);
    for (size_t t = 0; t < dataset->topic_count; t++)
        sha256_add(hash, &dataset->topics[t].question.combine, sizeof(enum combine));
    for (const struct token_row *row = rows->each; row < rows->each + dataset->example_count;
         row++) {
        for (const struct window *w = row->windows; w && w < row->windows + row->window_count; w++)
            sha256_add_field(hash, (struct str){(const char *)w->ids, w->count * sizeof *w->ids});
        for (size_t t = 0; t < dataset->topic_count; t++) {
            const struct target *target = &row->targets[t];

            sha256_add(hash, &target->label, sizeof target->label);
            if (target->probabilities)
                sha256_add(hash, target->probabilities,
                           dataset->topics[t].question.option_count * sizeof(float));
        }
    }
}
