#include "review/refit.h"

#include "base/log.h"
#include "calibration/calibration.h"
#include "review/idle_time.h"
#include "review/promotion.h"
#include "review/scratch_folder.h"
#include "roster/config.h"
#include "train/tune.h"

#include <inttypes.h>

/* No client's timeout is running, so this is the most that a daemon's default ever is. */
enum { ROW_BUDGET = 1 << 18 };

/* A fit on fewer is soon over, and is not worth holding back. */
enum { FEWEST_LABELS_IN_IDLE_TIME = 500 };

static const double CONFIDENCE = 0.95;

/* The share of the random sample that judges a tuned model. With as many other labels to train on,
 * it is the second. */
static const double HOLDOUT = 0.5, LARGE_HOLDOUT = 0.8;

const char *refit_model(const struct decider *decider, const char *teacher, bool tunes,
                        struct error *err)
{
    struct identity models[MAX_VIEWS];
    size_t count;
    const char *name = decider_served(decider, &count)->name;

    if ((count = decider_identify(decider, str_of(name), QUESTION_CHOICE, models, err)) == 0)
        return NULL;
    if (count == MAX_VIEWS && teacher && strcmp(models[1].name, teacher) == 0)
        name = models[0].name;
    if (tunes && !decider_source(decider, name))
        return fail(err, ERR_USAGE, "--tune takes one model, such as minilm, and %s is several",
                    name);
    return name;
}

static bool load_models(struct refitter *r, struct error *err)
{
    if (r->decider)
        return true;
    refitter_unload(r);
    r->options.default_request_tokens = ROW_BUDGET;
    if (!calibrator_options(&r->options, err) ||
        !(r->decider = decider_create(&r->options, NULL, err)))
        return false;
    if (!(r->model = refit_model(r->decider, r->teacher, r->tunes, err)))
        refitter_unload(r);
    return r->model;
}

void refitter_unload(struct refitter *r)
{
    decider_destroy(TAKE(r->decider));
    config_destroy(TAKE(r->options.config));
}

void refitter_cleanup(struct refitter *r)
{
    refitter_unload(r);
    buffer_cleanup(&r->features.records);
}

/* The version in force, which is zeroed if there is none. */
struct incumbent {
    struct stored_version version;
    bool suits; /* the models that are being fitted */
};

static bool read_incumbent(struct incumbent *out, struct refitter *r,
                           const struct question_state *question, struct arena *arena,
                           struct error *err)
{
    struct identity models[MAX_VIEWS];
    size_t count;

    *out = (struct incumbent){.suits = true};
    if (question->version == 0)
        return true;
    if (!store_read_version(r->db, &question->key, question->version, &out->version, arena, err))
        return false;

    CLEANUP(calibration)
    struct calibration *fitted = calibration_parse(out->version.calibration, "its version", err);
    if (!fitted)
        return false;
    count = decider_identify(r->decider, str_of(r->model),
                             calibration_fits(fitted, &count)->question.type, models, err);
    out->suits = count > 0 && calibration_suits(fitted, models, count, &(struct error){0});
    return count > 0;
}

bool refit_is_outdated(bool *out, struct refitter *r, const struct question_state *question,
                       struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct incumbent old;

    *out = question->version > 0 && question->max_error != r->max_error;
    if (*out || question->version == 0)
        return true;
    if (!load_models(r, err) || !read_incumbent(&old, r, question, &arena, err))
        return false;
    *out = !old.suits;
    return true;
}

/* One question's refit. A promotion keeps `question` and `old` up to date, for the next. */
struct refit_run {
    struct refitter *refitter;
    struct question_state question;
    struct labelled_rows rows;
    struct incumbent old;
    struct targets targets;
    struct buffer calibration;
    struct arena arena;
};

static void refit_run_cleanup(struct refit_run *run)
{
    labelled_rows_cleanup(&run->rows);
    buffer_cleanup(&run->calibration);
    arena_cleanup(&run->arena);
}

/* Before a first version, what was served may be the teacher's own answers. */
static const struct stored_version *rival(const struct refit_run *run)
{
    bool is_teacher = run->question.version == 0 && run->refitter->teacher;

    return run->question.stale || !run->old.suits || is_teacher ? NULL : &run->old.version;
}

static bool read_question_again(struct refit_run *run, struct error *err)
{
    size_t count;
    const struct question_state *all =
        store_question_states(run->refitter->db, &count, &run->arena, err);

    for (size_t i = 0; all && i < count; i++)
        if (strcmp(all[i].key.hex, run->question.key.hex) == 0 &&
            all[i].version == run->old.version.number && all[i].fell_at == run->question.fell_at)
            run->question = all[i];
    return all;
}

/* `folder` is a tuned model's, or NULL. */
static bool promote(struct refit_run *run, const struct judged_question *judged, const char *folder,
                    struct error *err)
{
    struct refitter *r = run->refitter;
    struct candidate_version candidate = {&run->rows, judged, r->model, folder, r->max_error};
    struct stored_version version = {.calibration = buffer_str(&run->calibration)};
    const struct metrics *m = &judged->metrics;

    if (!promotion_check(&candidate, rival(run), err) ||
        !promotion_describe(&version, &candidate, &run->arena, err))
        return false;
    if (folder) {
        struct store_key *files = arena_alloc(&run->arena, 1, sizeof *files, err);

        if (!files ||
            !store_key_of(files, (struct str[]){str_of(folder), version.sample}, 2, err) ||
            !store_drop_unused_files(r->db, err) ||
            !store_put_files(r->db, files->hex, folder, err))
            return false;
        version.files = str_of(files->hex);
    }
    if (!store_promote(r->db, &run->question, &version, err))
        return false;
    if (version.number == 0)
        return fail(err, ERR_REFUSED, "a rollback or a fallback came while it was being fitted");
    log_info("\"%.*s\" has version %" PRId64
             ", %s on %zu labels: of %zu random ones it is confident "
             "on %.0f%%, with %zu wrong",
             STR_BRIEF(run->question.name), version.number, folder ? "tuned" : "fitted",
             run->rows.dataset.example_count, m->count, 100 * metrics_share(m->confident, m->count),
             m->confident_wrong);
    run->old = (struct incumbent){version, true};
    return read_question_again(run, err) && (!folder || store_drop_unused_files(r->db, err));
}

struct fit_job {
    struct calibrator *calibrator;
    const struct dataset_run *rows;
};

static bool run_fit(void *context, struct error *err)
{
    const struct fit_job *job = context;

    return calibrator_run(job->calibrator, job->rows, err);
}

static bool try_fit(struct refit_run *run, struct error *err)
{
    struct refitter *r = run->refitter;
    CLEANUP(calibrator)
    struct calibrator c = {run->targets, .options = &r->options, .memory = &r->features};
    struct dataset_run rows = {r->decider, r->model, &run->rows.dataset, r->progress};
    size_t needed = binomial_trials_needed(0, r->max_error, CONFIDENCE);
    struct judged_question judged;

    if (run->rows.sampled_count < needed)
        return fail(err, ERR_REFUSED,
                    "it has %zu labels from the random sample, and showing an error of %g%% takes "
                    "at least %zu",
                    run->rows.sampled_count, 100 * r->max_error, needed);

    struct fit_job job = {&c, &rows};
    bool waits = r->is_background && rows.dataset->example_count >= FEWEST_LABELS_IN_IDLE_TIME;

    return calibrator_check(&c, rows.dataset, err) &&
           (waits ? idle_time_run(run_fit, &job, err) : run_fit(&job, err)) &&
           calibrator_write(&run->calibration, &c, err) &&
           judge_keep(&judged, c.questions, &run->arena, err) && promote(run, &judged, NULL, err);
}

struct tuning_job {
    struct tune_result *result;
    const struct tune_options *options;
    struct dataset *dataset;
};

static bool run_tuning(void *context, struct error *err)
{
    const struct tuning_job *job = context;

    return tune(job->result, job->options, job->dataset, err);
}

static bool try_tuning(struct refit_run *run, struct error *err)
{
    struct refitter *r = run->refitter;
    bool has_others = run->rows.dataset.example_count >= 2 * run->rows.sampled_count;
    CLEANUP(scratch_folder) struct scratch_folder scratch = {0};
    CLEANUP(tune_result) struct tune_result result = {0};
    CLEANUP(mem) char *folder = NULL;

    if (!scratch_folder_create(&scratch, &r->options.hub, err) ||
        !(folder = mem_printf(err, "%s/tuned", scratch.path)))
        return false;

    struct tune_options options = {.model = decider_source(r->decider, r->model),
                                   .folder = folder,
                                   .input = "-",
                                   .roster = r->options,
                                   .targets = run->targets,
                                   .holdout = has_others ? LARGE_HOLDOUT : HOLDOUT,
                                   .compares = false, /* promote() does, with what is served */
                                   .progress = r->progress};
    options.roster.config = NULL;
    options.roster.no_cache = true; /* it would keep the rows' features and digests */
    if (options.roster.precision && strcmp(options.roster.precision, "int8") == 0)
        options.roster.precision = NULL; /* for the training alone */

    struct tuning_job job = {&result, &options, &run->rows.dataset};
    return (r->is_background ? idle_time_run(run_tuning, &job, err) : run_tuning(&job, err)) &&
           promote(run, result.tuned, folder, err);
}

/* Too few labels, or of too few kinds, is an ERR_INPUT. */
static bool excuse(const struct refit_run *run, const char *kind, struct error *err)
{
    if (err->kind != ERR_REFUSED && err->kind != ERR_INPUT)
        return false;
    log_info("\"%.*s\" gets no %s version: %s", STR_BRIEF(run->question.name), kind, err->message);
    *err = (struct error){0};
    return true;
}

bool refit(struct refitter *r, const struct question_state *question, bool tunes, struct error *err)
{
    CLEANUP(refit_run)
    struct refit_run run = {
        r, *question, .targets = {r->max_error, .confidence = CONFIDENCE, .by_request = true}};

    if (!load_models(r, err) || !read_incumbent(&run.old, r, question, &run.arena, err) ||
        !labelled_rows_read(&run.rows, r->db, question, err) ||
        !(try_fit(&run, err) || excuse(&run, "new", err)))
        return false;
    if (!tunes || run.calibration.length == 0)
        return true;

    /* If the tuning kills the process, the next one must not begin with it again. */
    return store_note_refit(r->db, question, false, false, err) &&
           (try_tuning(&run, err) || excuse(&run, "tuned", err));
}
