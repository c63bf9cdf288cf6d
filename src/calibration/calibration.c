/* What a calibration is bound to: its models, and its questions. */
#include "calibration/calibration.h"
#include "calibration/internal.h"

#include "base/log.h"
#include "calibration/alike.h"
#include "ops/precision.h"

#include <stdio.h>
#include <xxhash.h>

struct calibration *calibration_next_part(struct calibration *calibration)
{
    return calibration->next;
}

const struct fit *calibration_fits(const struct calibration *calibration, size_t *count)
{
    *count = calibration->fit_count;
    return calibration->fits;
}

const char *calibration_id(const struct calibration *calibration)
{
    return calibration->id.hex;
}

const char *calibration_fingerprint(const struct calibration *calibration)
{
    return calibration->fingerprint.hex;
}

const struct identity *calibration_models(const struct calibration *calibration, size_t *count)
{
    *count = calibration->model_count;
    return calibration->models;
}

size_t identity_readout_count(const struct identity *model)
{
    size_t count = 1;

    while (model->readouts && model->readouts[count])
        count++;
    return count;
}

bool identities_are_same(const struct identity *a, size_t a_count, const struct identity *b,
                         size_t b_count)
{
    for (size_t v = 0; v < a_count && v < b_count; v++)
        if (strcmp(a[v].name, b[v].name) != 0)
            return false;
    return a_count == b_count;
}

static bool offers_wording(const struct identity *model, const char *wording)
{
    for (const char *const *offered = model->wordings; *offered; offered++)
        if (strcmp(*offered, wording) == 0)
            return true;
    return false;
}

static bool differ(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") != 0;
}

/* Exact precisions share calibrations, since the default one depends on the machine. */
static bool precisions_differ(const char *a, const char *b)
{
    enum precision first, second;

    return differ(a, b) && !(precision_from_name(a, &first) && precision_from_name(b, &second) &&
                             precisions[first].is_exact && precisions[second].is_exact);
}

/* Fits name a readout by its place, so the model may only have gained some at the end. */
static bool readouts_differ(const char *const *fitted, const char *const *offered)
{
    if (!fitted || !offered)
        return fitted != offered;
    for (; *fitted; fitted++, offered++)
        if (differ(*fitted, *offered) || !*offered)
            return true;
    return false;
}

static bool model_suits(const struct identity *fitted, const struct identity *model,
                        struct error *err)
{
    if (differ(fitted->weights, model->weights) || differ(fitted->family, model->family))
        return fail(err, ERR_INPUT,
                    "it was fitted for %s (weights %.12s), not for %s (weights %.12s)",
                    fitted->name, fitted->weights, model->name, model->weights);
    if (!offers_wording(model, fitted->wording))
        return fail(
            err, ERR_INPUT,
            "it was fitted with the wording \"%s\", which this umpire does not have for %s; "
            "upgrade umpire, or calibrate again",
            fitted->wording, model->name);
    if (fitted->feature_count != model->feature_count ||
        readouts_differ(fitted->readouts, model->readouts))
        return fail(err, ERR_INPUT,
                    "it was fitted on other features or readouts than %s has; calibrate again",
                    model->name);
    if (differ(fitted->variant, model->variant))
        return fail(err, ERR_INPUT, "it was fitted with the settings \"%s\", but %s has \"%s\"",
                    fitted->variant, model->name, model->variant);
    if (fitted->files && model->files && differ(fitted->files, model->files))
        return fail(err, ERR_INPUT,
                    "the tokenizer or configuration of %s has changed since it was fitted; restore "
                    "the model's files, or calibrate again",
                    model->name);
    if (precisions_differ(fitted->precision, model->precision))
        return fail(err, ERR_INPUT,
                    "it was fitted at --precision %s, but %s runs at %s; use the same for both",
                    fitted->precision, model->name, model->precision);
    return true;
}

bool calibration_suits(const struct calibration *calibration, const struct identity *models,
                       size_t count, struct error *err)
{
    const struct identity *fitted = calibration->models;

    if (count > calibration->model_count)
        return fail(err, ERR_INPUT, "%s: it was fitted for %s alone, not for the pair %s+%s",
                    calibration->name, fitted[0].name, models[0].name, models[1].name);
    if (count < calibration->model_count)
        return fail(err, ERR_INPUT, "%s: it was fitted for the pair %s+%s, not for %s alone",
                    calibration->name, fitted[0].name, fitted[1].name, models[0].name);
    for (size_t i = 0; i < count; i++)
        if (!model_suits(&fitted[i], &models[i], err))
            return fail_within(err, "%s", calibration->name);
    return true;
}

const char *calibration_rows_digest(const struct calibration *calibration)
{
    return calibration->rows_digest;
}

const uint64_t *calibration_marks(const struct calibration *calibration, size_t *count)
{
    *count = calibration->mark_count;
    return calibration->marks;
}

bool calibration_map_label(struct calibration *calibration, struct str before, struct str now,
                           struct error *err)
{
    struct arena *arena = &calibration->arena;
    struct renamed renamed = {.before = {arena_str(arena, before, err), before.length},
                              .now = {arena_str(arena, now, err), now.length},
                              .next = calibration->renamed};
    const struct renamed *kept = renamed.before.data && renamed.now.data
                                     ? arena_copy(arena, &renamed, 1, sizeof renamed, err)
                                     : NULL;

    if (!kept)
        return false;

    struct sha256 hash = sha256_begin();
    sha256_add_field(&hash, str_of(calibration->fingerprint.hex));
    sha256_add_field(&hash, before);
    sha256_add_field(&hash, now);
    if (!sha256_end(&hash, &calibration->fingerprint, err))
        return false;
    for (struct calibration *part = calibration; part; part = part->next) {
        part->renamed = kept;
        part->fingerprint = calibration->fingerprint;
    }
    return true;
}

/* The name that `fitted` had for an option of today. */
static struct str former_name(const struct renamed *renamed, struct str now,
                              const struct question *fitted)
{
    for (; renamed; renamed = renamed->next) {
        if (!str_equal(renamed->now, now))
            continue;
        for (size_t i = 0; i < fitted->option_count; i++)
            if (str_equal(fitted->options[i].name, renamed->before))
                return renamed->before;
    }
    return now;
}

static bool fit_matches(const struct calibration *calibration, const struct fit *fit,
                        const struct question *question, enum likeness likeness,
                        size_t order[MAX_OPTIONS])
{
    struct question_option options[MAX_OPTIONS];
    struct question former = *question;

    if (questions_alike(&fit->question, question, likeness, order))
        return true;
    if (!calibration->renamed || question->type != QUESTION_CHOICE)
        return false;
    for (size_t i = 0; i < question->option_count; i++) {
        options[i] = question->options[i];
        options[i].name = former_name(calibration->renamed, options[i].name, &fit->question);
    }
    former.options = options;
    return questions_alike(&fit->question, &former, likeness, order);
}

/* Gives its index, or the number of fits. */
static size_t find_fit(const struct calibration *calibration, const struct question *question,
                       enum likeness likeness, size_t order[MAX_OPTIONS])
{
    size_t i = 0;

    while (i < calibration->fit_count &&
           !fit_matches(calibration, &calibration->fits[i], question, likeness, order))
        i++;
    return i;
}

static const struct fit *find_shared(const struct calibration *a, const struct calibration *b)
{
    size_t order[MAX_OPTIONS];

    for (size_t i = 0; i < a->fit_count; i++)
        if (find_fit(b, &a->fits[i].question, ALIKE_EXACTLY, order) < b->fit_count)
            return &a->fits[i];
    return NULL;
}

bool calibrations_disjoint(const struct calibration *a, const struct calibration *b,
                           struct error *err)
{
    const struct fit *shared = find_shared(a, b);

    if (shared || (shared = find_shared(b, a))) /* renaming works one way only */
        return fail(err, ERR_INPUT, "%s and %s both calibrate the question \"%.*s\"; keep one",
                    a->name, b->name, STR_BRIEF(shared->question.id));
    return true;
}

/* Whether this is the first call with the key, of the first MISMATCHES_LOGGED keys. */
static bool is_news(const struct calibration *calibration, uint64_t key)
{
    for (size_t i = 0; i < MISMATCHES_LOGGED; i++) {
        uint64_t found = 0;

        if (atomic_compare_exchange_strong(&calibration->logged[i], &found, key | 1))
            return true;
        if (found == (key | 1))
            return false;
    }
    return false;
}

/* Says once that a question seems to be an edit of a fitted one. */
static void log_mismatch(const struct calibration *calibration, const struct question *question)
{
    for (size_t i = 0; i < calibration->fit_count; i++) {
        const struct question *fitted = &calibration->fits[i].question;
        const char *difference = questions_difference(fitted, question);

        if (!difference)
            continue;
        if (is_news(calibration, XXH3_64bits_withSeed(difference, strlen(difference), i)))
            log_warning("%s does not apply to the question \"%.*s\", which differs from the fitted "
                        "\"%.*s\" in %s; calibrate it again, unless another file has it",
                        calibration->name, STR_BRIEF(question->id), STR_BRIEF(fitted->id),
                        difference);
        return;
    }
}

bool calibration_match(const struct calibration *calibration, const struct question *question,
                       struct fit_match *out, struct arena *arena, struct error *err)
{
    size_t order[MAX_OPTIONS];
    size_t found = find_fit(calibration, question, ALIKE_EXACTLY, order);

    *out = (struct fit_match){.is_exact = found < calibration->fit_count, .question = *question};
    if (!out->is_exact)
        found = find_fit(calibration, question, ALIKE_LOOSELY, order);
    if (found == calibration->fit_count) {
        log_mismatch(calibration, question);
        return true;
    }

    const struct fit *fit = out->fit = &calibration->fits[found];
    out->question.instructions = fit->question.instructions;
    out->question.options = fit->question.options;
    if (fit->long_states.combine != COMBINE_DEFAULT)
        out->question.combine = fit->long_states.combine;
    out->thresholds = fit->thresholds;
    out->text_format = calibration->text_format;
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        out->readouts[v] = fit->views[v].readout;
        out->wordings[v] = calibration->models[v].wording;
        out->uses_view[v] = fit->views[v].used;
        out->uses_features[v] = fit->views[v].feature_weights ||
                                (fit->familiarity.centre && fit->familiarity.view == v);
    }
    out->order = arena_copy(arena, order, question->option_count, sizeof *order, err);
    return out->order;
}
