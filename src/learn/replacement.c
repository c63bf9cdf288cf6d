#include "learn/replacement.h"

#include "calibration/alike.h"

#include <math.h>

/* In standard errors. */
static const double CLEARLY = 2;

/* Thresholds move from sample to sample, so the new one may pass this share of what the old did. */
static const double LEAST_COVERAGE = 0.75;

/* A question's old fit, and what is known of it. */
struct old_fit {
    const struct fit *fit;
    struct fit_match match; /* with a fit if it can be run on the new evidence */
    struct fitted_rows rows;
};

struct score_card {
    double rows, right, confident, confident_wrong;
};

static void add_answer(struct score_card *card, const struct prediction *prediction, size_t options)
{
    card->rows++;
    card->right += answer_top_option(prediction->p, options) == prediction->label;
    card->confident += prediction->reasons == 0;
    card->confident_wrong += prediction->reasons == 0 && prediction_is_wrong(prediction, options);
}

static bool has_threshold(const struct fit *fit)
{
    return fit->question.type == QUESTION_NOUL
               ? !fit->unreachable[SIDE_YES] || !fit->unreachable[SIDE_NO]
               : !fit->unreachable[SIDE_ALL];
}

/* By its content, or else by its id, since a question is often reworded. */
static const struct fit *find_fit(struct calibration **part, const struct question *question)
{
    size_t count, order[MAX_OPTIONS];

    for (int by_id = false; by_id <= true; by_id++)
        for (struct calibration *p = *part; p; p = calibration_next_part(p))
            for (const struct fit *fits = calibration_fits(p, &count), *fit = fits;
                 fit < fits + count; fit++)
                if (by_id ? str_equal(fit->question.id, question->id)
                          : questions_alike(&fit->question, question, ALIKE_LOOSELY, order)) {
                    *part = p;
                    return fit;
                }
    return NULL;
}

static bool can_run(const struct calibration *part, const struct fit *old,
                    const struct question_fit *result)
{
    size_t count, order[MAX_OPTIONS];
    const struct identity *models = calibration_models(part, &count);

    if (!questions_alike(&old->question, &result->trained.fit.question, ALIKE_LOOSELY, order) ||
        !calibration_suits(part, result->options.models, result->options.model_count,
                           &(struct error){0}))
        return false;
    for (size_t v = 0; v < count; v++)
        if (strcmp(models[v].wording, result->options.models[v].wording) != 0)
            return false;
    return true;
}

/* The old fit has its own order of options. */
static bool add_old_answer(struct score_card *card, const struct old_fit *old,
                           const struct question_fit *result, size_t row, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    const struct answerer *answerer = &result->options.answerer;
    struct prediction prediction = result->predictions[row];
    struct evidence evidence =
        question_fit_evidence(&result->options, &result->judged[row], old->fit);
    size_t options = old->fit->question.option_count;
    float logits[MAX_VIEWS][MAX_OPTIONS];
    struct answer answer;

    evidence.question = &old->fit->question;
    for (size_t v = 0; v < result->options.model_count; v++) {
        for (size_t k = 0; k < options; k++)
            logits[v][k] = evidence.views[v].logits[old->match.order[k]];
        evidence.views[v].logits = logits[v];
    }
    for (size_t k = 0; k < options; k++)
        if (old->match.order[k] == result->judged[row].label)
            prediction.label = k;
    if (!answerer->answer(answerer->context, prediction.example, &evidence, old->fit, &answer,
                          &arena, err))
        return false;
    prediction.p = answer.probabilities;
    prediction.reasons = answer.reasons;
    add_answer(card, &prediction, options);
    return true;
}

/* On rows that the old fit has seen, or may have, its answers flatter it. It gets no more there
 * than its own cross-validation gave. Unseen rows count only if it can be run on them. */
static bool score_both(struct score_card *before, struct score_card *after,
                       const struct old_fit *old, const struct question_fit *result,
                       struct error *err)
{
    const struct fit_record *record = &old->fit->record;
    struct score_card seen = {0};

    for (size_t i = 0; i < result->after.count; i++) {
        bool was_seen = old->rows.count == 0
                            ? old->match.fit != NULL
                            : fitted_rows_contain(&old->rows, result->judged[i].mark);

        if (old->match.fit && !add_old_answer(was_seen ? &seen : before, old, result, i, err))
            return false;
        if (!old->match.fit && was_seen)
            seen.rows = seen.right = seen.confident = seen.rows + 1;
        if (old->match.fit || was_seen)
            add_answer(after, &result->predictions[i], result->trained.fit.question.option_count);
    }
    before->rows += seen.rows;
    before->right += fmin(seen.right, record->accuracy * seen.rows);
    before->confident += fmin(seen.confident, record->coverage * seen.rows);
    before->confident_wrong += seen.confident_wrong;
    return true;
}

static bool clearly_fewer(double fewer, double more, double rows)
{
    double share = (fewer + more) / (2 * rows);

    return more - fewer > 1 + CLEARLY * sqrt(rows * share * (1 - share));
}

static bool is_no_stricter(double now, double before)
{
    return now == 0 || (before > 0 && now >= before);
}

/* Passing fewer rows is no fault if more is promised, or if the old promise no longer holds. */
static bool promises_the_same(const struct old_fit *old, const struct score_card *before,
                              const struct question_fit *result)
{
    const struct fit_record *record = &old->fit->record;
    const struct targets *targets = &result->options.targets;
    size_t passed = (size_t)before->confident, wrong = (size_t)before->confident_wrong;
    bool is_broken = targets->max_error > 0 && wrong <= passed &&
                     binomial_is_below(passed - wrong, passed, 1 - targets->max_error, 0.95);

    return !is_broken && result->options.holdout == 0 &&
           result->trained.fit.within >= old->fit->within &&
           targets->confidence <= record->confidence &&
           is_no_stricter(targets->max_error, record->max_error) &&
           is_no_stricter(targets->max_miss, record->max_miss);
}

static bool compare(const struct old_fit *old, const struct question_fit *result, struct error *err)
{
    struct score_card before = {0}, after = {0};

    if (has_threshold(old->fit) && !has_threshold(&result->trained.fit))
        return fail(err, ERR_REFUSED, "has no threshold, so every answer would go to review");
    if (!score_both(&before, &after, old, result, err))
        return false;
    if (after.rows > 0 && clearly_fewer(after.right, before.right, after.rows))
        return fail(err, ERR_REFUSED,
                    "is worse on the same %.0f rows: it gets %.0f%% right, against %.0f%%",
                    after.rows, 100 * after.right / after.rows, 100 * before.right / after.rows);
    if (after.confident < LEAST_COVERAGE * before.confident &&
        clearly_fewer(after.confident, before.confident, after.rows) &&
        promises_the_same(old, &before, result))
        return fail(err, ERR_REFUSED,
                    "is worse on the same %.0f rows: it is confident on %.0f%%, against %.0f%%",
                    after.rows, 100 * after.confident / after.rows,
                    100 * before.confident / after.rows);
    return true;
}

static bool check_topic(const struct calibrator *c, const struct question *question,
                        struct calibration *part, const struct fitted_rows *rows, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct old_fit old = {find_fit(&part, question), .rows = *rows};
    const struct question_fit *result = c->questions, *end = result + c->question_count;

    while (result < end && !str_equal(result->trained.fit.question.id, question->id))
        result++;
    if (!old.fit)
        return true;
    if (result == end)
        return fail(err, ERR_REFUSED, "is missing, for want of rows");
    if (can_run(part, old.fit, result)) {
        if (!calibration_match(part, question, &old.match, &arena, err))
            return false;
        old.fit = old.match.fit;
    }
    return compare(&old, result, err);
}

static bool is_asked_again(const struct question *fitted, const struct dataset *dataset)
{
    size_t order[MAX_OPTIONS];

    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++)
        if (questions_alike(fitted, &t->question, ALIKE_LOOSELY, order) ||
            questions_difference(fitted, &t->question))
            return true;
    return false;
}

static bool check_none_is_lost(const struct dataset *dataset, struct calibration *old,
                               struct error *err)
{
    size_t count;

    for (struct calibration *part = old; part; part = calibration_next_part(part))
        for (const struct fit *fits = calibration_fits(part, &count), *fit = fits;
             fit < fits + count; fit++)
            if (!is_asked_again(&fit->question, dataset))
                return fail(err, ERR_REFUSED, "it has a fit of \"%.*s\", and the new one has none",
                            STR_BRIEF(fit->question.id));
    return true;
}

bool replacement_check(const struct calibrator *c, struct calibration *old, struct error *err)
{
    const struct dataset *dataset = c->source.run.dataset;
    CLEANUP(arena) struct arena arena = {0};
    struct fitted_rows rows = {0};

    if (!fitted_rows_find(&rows, old, &c->rows, c->options, &arena, err))
        return false;
    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++) {
        if (check_topic(c, &t->question, old, &rows, err))
            continue;
        if (err->kind == ERR_REFUSED) {
            struct error cause = *err;

            error_set(err, ERR_REFUSED, "the new fit of \"%.*s\" %s", STR_BRIEF(t->question.id),
                      cause.message);
        }
        return false;
    }
    return check_none_is_lost(dataset, old, err);
}
