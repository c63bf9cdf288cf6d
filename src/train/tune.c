/* A run splits the rows, calibrates the base for comparison, and fits a head for each question
 * on the untouched encoder. It then trains the heads and the encoder's whole layers, with the
 * embeddings frozen, and keeps the last step that is not clearly worse on the stopping rows. Those
 * rows also calibrate the result, and the judging rows set its thresholds. */
#include "train/tune.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/size_text.h"
#include "roster/footprint.h"
#include "roster/member.h"
#include "roster/names.h"
#include "train/first_heads.h"
#include "train/kept_step.h"
#include "train/teacher.h"
#include "train/tuned_folder.h"
#include "train/word_rows.h"

#include <inttypes.h>
#include <math.h>

enum { PASS_TOKENS = 768, ROW_BUDGET = 1 << 18, HYPOTHESIS_EPOCHS = 3 };

static const float DROPOUT = 0.1f;

struct tuning {
    const struct tune_options *options;
    struct tune_result *out;
    struct dataset *dataset;
    double began;
    struct roster_options plain; /* merged with its config, and without any calibration */
    struct engine *engine;
    struct workspace workspace;
    struct base_model base;
    struct trainable_options training;
    size_t memory; /* in all */
    struct trainable *body;
    struct tuned_reader reader;
    struct network net;
    struct token_rows rows;
    struct teacher teacher;
    struct dataset for_base, for_tuned;
    bool compares;
    double comparison_seconds; /* as the plan has it */
    double last_seconds;       /* for what follows the training */
    struct arena arena;
};

static void tuning_cleanup(struct tuning *t)
{
    teacher_cleanup(&t->teacher);
    network_cleanup(&t->net);
    tuned_reader_cleanup(&t->reader);
    trainable_destroy(t->body);
    base_model_cleanup(&t->base);
    workspace_cleanup(&t->workspace);
    engine_destroy(t->engine);
    config_destroy(t->plain.config);
    arena_cleanup(&t->arena);
}

static bool find_base(struct tuning *t, struct error *err)
{
    t->plain = t->options->roster;
    t->plain.default_request_tokens = ROW_BUDGET;
    t->plain.ignores_own_calibrations = true;
    if (!calibrator_options(&t->plain, err))
        return false;

    struct roster_options merged = config_merge_options(t->plain.config, &t->plain);
    const struct request *request = &t->dataset->examples[0].request;

    t->rows.format = request->text_format ? request->text_format : merged.text_format;
    t->rows.format = t->rows.format ? t->rows.format : TEXT_FORMAT_AUTO;
    merged.long_state = request->long_state ? request->long_state : merged.long_state;
    t->rows.long_state = merged.long_state;
    return (t->engine = engine_create(&merged.engine, err)) &&
           base_model_find(&t->base, t->options->model, t->dataset, &merged, t->engine, &t->arena,
                           err) &&
           (t->out->base = arena_str(&t->out->arena, str_of(t->base.name), err));
}

/* Freezing more is the user's choice, so that free memory never changes what a seed gives. */
static bool refuse_memory(const struct tuning *t, size_t needed, uint64_t available, size_t layers,
                          struct error *err)
{
    struct trainable_options less = t->training;
    size_t bytes = needed;
    char advice[64] = "";

    while (bytes > available && ++less.frozen_layers < layers)
        if (!trainable_memory(t->base.folder, t->engine, &less, &bytes, err))
            return false;
    if (bytes <= available)
        snprintf(advice, sizeof advice, "give --frozen-layers %zu, ", less.frozen_layers);
    return fail(err, ERR_MEMORY,
                "tuning %s needs %s of memory, and %s is available; free some, %sor tune a smaller "
                "model",
                t->base.name, size_text(needed).text, size_text(available).text, advice);
}

/* The first heads are then already close to the best, so less is trained, and for less long. */
static bool has_hypothesis(const struct tuning *t)
{
    return t->base.reading.hypothesis.length > 0;
}

static bool open_body(struct tuning *t, struct error *err)
{
    size_t layers = (size_t)json_number_value(json_object_get(t->base.config, "num_hidden_layers"));
    uint64_t available = footprint_headroom(NULL).memory;
    size_t usual = has_hypothesis(t) ? layers / 2 : 0, bytes;
    size_t frozen = t->options->frozen_layers ? *t->options->frozen_layers : usual;

    if (frozen >= layers)
        return fail(err, ERR_USAGE,
                    "--frozen-layers must be below the %zu layers that tuning keeps of %s", layers,
                    t->base.name);
    t->training =
        (struct trainable_options){.tokens = max_size(PASS_TOKENS, t->base.reading.max_tokens),
                                   .frozen_layers = frozen,
                                   .precision = engine_default_precision(t->engine),
                                   .dropout = DROPOUT,
                                   .config = t->base.config,
                                   .prefix = t->base.prefix};
    if (t->plain.precision &&
        strcmp(t->plain.precision, "f16") != 0) /* which is for a teacher's GPU */
        precision_from_name(t->plain.precision, &t->training.precision);
    if (!trainable_memory(t->base.folder, t->engine, &t->training, &bytes, err))
        return false;
    if (bytes > available)
        return refuse_memory(t, bytes, available, layers, err);
    t->memory = host_resident() + bytes;
    t->body = trainable_open(t->base.folder, t->engine, &t->training, err);
    return t->body;
}

static bool describe_folder(const struct tuning *t, struct error *err)
{
    CLEANUP(json)
    json_t *notes = json_pack(
        "{sssssssIssss*}", "written_by", "umpire " UMPIRE_VERSION, "base", t->base.name,
        "base_weights", t->base.weights.hex, "seed", (json_int_t)t->options->seed, "text_format",
        text_format_names[t->rows.format], "model_labelled_by", t->out->teacher);

    return notes ? tuned_folder_describe(&t->workspace, &t->base, trainable_encoder(t->body),
                                         t->dataset, notes, err)
                 : (bool)fail(err, ERR_MEMORY, "out of memory");
}

/* The rows are read through the new folder's own files, so just as it will read them. */
static bool read_rows(struct tuning *t, struct error *err)
{
    if (!describe_folder(t, err) ||
        !tuned_reader_load(&t->reader, t->workspace.staged, trainable_encoder(t->body), err) ||
        !network_init(&t->net, t->body, &t->reader, t->training.tokens, err) ||
        !token_rows_read(&t->rows, &t->reader, t->options->teacher, &t->arena, err))
        return false;
    return token_rows_count(&t->rows, USE_TRAIN) >= FEWEST_ROWS ||
           fail(err, ERR_INPUT, "too few rows of %s are left to train on", t->dataset->name);
}

static bool begin_teacher(struct tuning *t, struct error *err)
{
    struct roster_options options = t->options->roster;

    options.models = &t->options->teacher;
    options.model_count = 1;
    options.default_request_tokens = ROW_BUDGET;
    options.check_memory = true;
    t->teacher = (struct teacher){&t->rows, t->net.outputs, &t->workspace, t->options->progress};
    return teacher_begin(&t->teacher, &options, err);
}

static struct judge judge_of(const struct tuning *t, const char *const *model,
                             const struct dataset *dataset)
{
    struct judge judge = {t->plain, dataset, t->options->targets, .progress = t->options->progress};

    judge.options.models = model;
    judge.options.model_count = 1;
    judge.options.text_format = t->rows.format;
    return judge;
}

static struct schedule schedule_for(const struct tuning *t)
{
    size_t epochs =
        t->options->epochs == 0 && has_hypothesis(t) ? HYPOTHESIS_EPOCHS : t->options->epochs;

    return schedule_choose(token_rows_count(&t->rows, USE_TRAIN), t->net.width, epochs,
                           t->options->rate);
}

struct duration_text {
    char text[32];
};

static struct duration_text duration_text(double seconds)
{
    struct duration_text out;

    if (seconds < 100)
        snprintf(out.text, sizeof out.text, "%.0f s", ceil(seconds));
    else if (seconds < 6000)
        snprintf(out.text, sizeof out.text, "%.0f min", seconds / 60);
    else
        snprintf(out.text, sizeof out.text, "%.1f hours", seconds / 3600);
    return out;
}

/* The seconds that a comparison may take from now: half of --time-limit, but after a slow teacher
 * only so many that a quarter is left to train in. */
static double comparison_share(const struct tuning *t)
{
    double limit = t->options->time_limit;

    return limit > 0 ? fmin(limit / 2, t->began + limit * 3 / 4 - clock_seconds()) : INFINITY;
}

static void drop_comparison_if_late(struct tuning *t)
{
    if (!t->compares || t->comparison_seconds <= comparison_share(t))
        return;
    log_warning("--time-limit leaves no room to compare with `calibrate`, which takes about %s",
                duration_text(t->comparison_seconds).text);
    t->compares = false;
}

/* An NLI base reads a row once for each hypothesis, so this can take longer than the training. */
static bool plan_comparison(double *seconds, struct tuning *t, struct error *err)
{
    struct judge judge = judge_of(t, &t->options->model, t->dataset);
    double row = 0;

    t->compares = t->options->compares && !t->base.is_bare;
    if (t->base.is_bare)
        log_info("%s has no head and no modules.json, so it is tuned as a bare encoder, with "
                 "nothing to compare with",
                 t->base.name);
    if (t->compares && !judge_time_row(&row, &judge, err))
        return false;
    t->comparison_seconds = row * (double)t->dataset->example_count;
    drop_comparison_if_late(t);
    *seconds = t->compares ? t->comparison_seconds : 0;
    return true;
}

/* The time comes from a few rows on this machine, as busy as it is now. */
static bool state_plan(struct tuning *t, struct error *err)
{
    struct schedule schedule = schedule_for(t);
    double tokens[USE_NONE], judging, training, comparing;
    /* While a file is replaced, there are two. */
    uint64_t disk = 2 * ((uint64_t)resume_size(&t->net) + tuned_folder_size(&t->net));

    if (!workspace_check_room(&t->workspace, disk, err) || !plan_comparison(&comparing, t, err) ||
        !epochs_time_token(&judging, &training, &t->net, &t->rows, err))
        return false;
    for (enum row_use use = 0; use < USE_NONE; use++)
        tokens[use] = (double)token_rows_tokens(&t->rows, use);
    t->last_seconds = judging * (3 * tokens[USE_STOP] + 2 * tokens[USE_JUDGE]);

    double seconds = t->teacher.seconds_left + comparing +
                     judging * (tokens[USE_TRAIN] + CHECKS_IN_A_RUN * tokens[USE_STOP]) +
                     training * (double)schedule.epochs * tokens[USE_TRAIN] + t->last_seconds;
    bool is_limited = t->options->time_limit > 0 && seconds > t->options->time_limit;

    log_info("tuning %s on %zu rows, with %zu set aside to stop on and %zu to judge on",
             t->base.name, token_rows_count(&t->rows, USE_TRAIN),
             token_rows_count(&t->rows, USE_STOP), token_rows_count(&t->rows, USE_JUDGE));
    log_info("%zu epoch%s will take about %s%s, with about %s of memory and up to %s of disk",
             schedule.epochs, schedule.epochs == 1 ? "" : "s", duration_text(seconds).text,
             is_limited ? ", so --time-limit will shorten the run" : "",
             size_text(max_size(t->memory, host_resident_peak())).text, size_text(disk).text);
    if (comparing > seconds / 2)
        log_info("--no-compare would save about %s of that", duration_text(comparing).text);
    return true;
}

static void warn_of_unlearnt(const struct tuning *t, const struct topic *topic)
{
    bool seen[MAX_OPTIONS] = {0};
    size_t missing = 0, first = 0;

    for (const struct sample *s = topic->samples; s < topic->samples + topic->count; s++)
        seen[s->label] |= t->rows.uses[s->example] == USE_TRAIN;
    for (size_t k = topic->question.option_count; k-- > 0;) {
        missing += !seen[k];
        first = seen[k] ? first : k;
    }
    if (missing > 0)
        log_warning(
            "\"%.*s\" has %zu option%s that no training row has, such as \"%.*s\"; the tuned "
            "model will hardly ever answer so",
            STR_BRIEF(topic->question.id), missing, missing == 1 ? "" : "s",
            STR_BRIEF(labels_option_title(&topic->question, first)));
}

static bool take_labels(struct tuning *t, struct error *err)
{
    struct judge judge = judge_of(t, NULL, &t->for_tuned);

    token_rows_label(&t->rows, t->teacher.probabilities, t->net.outputs);
    if (!calibrator_check(&(struct calibrator){.targets = t->options->targets}, t->dataset, err) ||
        !split_for_base(&t->for_base, t->dataset, t->rows.uses, &t->arena, err) ||
        !split_for_tuned(&t->for_tuned, t->dataset, t->rows.uses, &t->arena, err) ||
        !judge_check(&judge, err))
        return false;
    for (size_t topic = 0; topic < t->dataset->topic_count; topic++)
        warn_of_unlearnt(t, &t->dataset->topics[topic]);
    for (enum row_use use = 0; use < USE_NONE; use++)
        t->out->rows[use] = token_rows_count(&t->rows, use);
    return (t->out->rows[USE_TRAIN] > 0 && t->out->rows[USE_STOP] > 0) ||
           fail(err, ERR_INPUT, "too few rows of %s have a label", t->dataset->name);
}

static bool finish_teacher(struct tuning *t, struct error *err)
{
    struct tune_result *out = t->out;

    return teacher_finish(&t->teacher, t->dataset, &out->model_labels, err) &&
           (out->model_labels == 0 ||
            (out->teacher = arena_str(&out->arena, str_of(t->teacher.name), err))) &&
           describe_folder(t, err);
}

/* A base may be unable to answer these questions at all, as a classifier with other labels is.
 * The plan's estimate cannot tell how much of the long rows will be read, hence the deadline. */
static bool calibrate_base(struct tuning *t, struct error *err)
{
    struct judge judge = judge_of(t, &t->options->model, &t->for_base);

    if (t->options->time_limit > 0)
        judge.deadline = clock_seconds() + comparison_share(t);
    log_info("calibrating %s as it is, to compare with", t->base.name);
    if ((t->out->calibrated = judge_run(&judge, NULL, &t->out->arena, err)))
        return true;
    if (err->kind == ERR_DEADLINE)
        log_warning(
            "the comparison with `calibrate` has used its share of --time-limit, so it is stopped");
    else if (dataset_run_is_refusal(err->kind))
        log_warning("there is nothing to compare with: %s", err->message);
    else
        return false;
    *err = (struct error){0};
    return true;
}

static bool make_key(struct epochs *run, const struct tuning *t, struct error *err)
{
    const struct tuned_reading *reading = &t->base.reading;
    uint64_t numbers[] = {
        run->seed,        run->schedule.epochs, t->training.frozen_layers, t->training.precision,
        reading->pooling, t->base.embeds};
    struct sha256 hash = sha256_begin();

    sha256_add_field(&hash, STR(UMPIRE_VERSION));
    sha256_add_field(&hash, str_of(t->base.weights.hex));
    sha256_add_field(&hash, str_of(t->base.files.hex));
    sha256_add_field(&hash, reading->prefix);
    sha256_add_field(&hash, reading->hypothesis);
    sha256_add(&hash, numbers, sizeof numbers);
    sha256_add(&hash, &run->schedule.peak_rate, sizeof run->schedule.peak_rate);
    sha256_add(&hash, t->rows.first_outputs, t->dataset->topic_count * sizeof(size_t));
    token_rows_hash(&hash, &t->rows);
    return sha256_end(&hash, &run->key, err);
}

static bool train_body(struct tuning *t, struct error *err)
{
    const struct tune_options *options = t->options;
    struct epochs run = {&t->net,
                         &t->rows,
                         &t->workspace,
                         t->engine,
                         schedule_for(t),
                         .seed = options->seed,
                         .deadline = INFINITY,
                         .progress = options->progress};
    bool resumed;

    if (options->time_limit > 0)
        run.deadline = t->began + options->time_limit - t->last_seconds;
    if (!make_key(&run, t, err) ||
        !resume_load(&resumed, &t->workspace, &run.key, &run.at, &t->net, err))
        return false;
    if (resumed)
        log_info("resuming after step %" PRIu64, run.at.steps);
    else if (!first_heads_fit(&t->net, &t->rows, t->base.embeds, engine_threads(t->engine),
                              options->progress, err))
        return false;
    if (!epochs_run(&run, err) || !checkpoint_check_intact(trainable_checkpoint(t->body), err))
        return false;
    t->out->schedule = run.schedule;
    t->out->at = run.at;
    t->out->stopped_early = kept_step_ends_early(&run.at);
    t->out->ran_out_of_time =
        run.at.position > (double)run.at.steps ||
        (run.at.steps < schedule_steps(&run.schedule) && !t->out->stopped_early);
    trainable_destroy(TAKE(t->body));
    return true;
}

/* int8 moves probabilities too far to share thresholds with the exact precisions. */
static bool calibrate_tuned(struct tuning *t, struct error *err)
{
    CLEANUP(mem) char *model = mem_printf(err, "tuned=%s", t->workspace.staged);
    CLEANUP(mem) bool *unused = mem_alloc(t->dataset->example_count, sizeof *unused, err);
    CLEANUP(buffer) struct buffer exact = {0}, rough = {0};
    struct judge judge = judge_of(t, (const char *const *)&model, &t->for_tuned);
    CLEANUP(word_rows) struct word_rows words = {0};
    struct fitted_rows fitted;

    if (!model || !unused || !word_rows_list(&words, &t->rows, err) ||
        !fitted_rows_list(&fitted, t->dataset, unused, &t->arena, err))
        return false;
    log_info("setting the tuned model's thresholds");
    judge.fitted = &fitted;
    judge.word_rows = words.topics;
    judge.is_model_labelled = t->out->teacher;
    judge.options.no_cache = true;
    judge.options.device = "cpu"; /* where it was trained, and where int8 runs */
    judge.options.long_state = t->rows.long_state;
    judge.options.precision = precision_names[t->training.precision];
    t->out->tuned = judge_run(&judge, &exact, &t->out->arena, err);
    judge.options.precision = precision_names[PRECISION_INT8];
    workspace_remove(t->workspace.staged, OWN_CALIBRATION);
    workspace_remove(t->workspace.staged, OWN_CALIBRATION_INT8);
    return t->out->tuned && judge_run(&judge, &rough, &t->arena, err) &&
           workspace_write(&t->workspace, t->workspace.staged, OWN_CALIBRATION, buffer_str(&exact),
                           err) &&
           workspace_write(&t->workspace, t->workspace.staged, OWN_CALIBRATION_INT8,
                           buffer_str(&rough), err) &&
           fitted_rows_save(&fitted, &t->plain, err);
}

bool tune(struct tune_result *out, const struct tune_options *options, struct dataset *dataset,
          struct error *err)
{
    CLEANUP(tuning) struct tuning t = {options, out, dataset, clock_seconds(), .rows = {dataset}};

    host_heap_keep_little(); /* so that each model's memory is given back before the next */
    if (!(t.rows.uses = split_rows(dataset, options->holdout, &t.arena, err)) ||
        !workspace_open(&t.workspace, options->folder, options->input, err) ||
        !find_base(&t, err) || !open_body(&t, err) || !read_rows(&t, err))
        return false;
    out->long_rows = t.rows.long_rows;
    out->long_state = t.rows.long_state;
    if (options->teacher ? !begin_teacher(&t, err) || !state_plan(&t, err) ||
                               !finish_teacher(&t, err) || !take_labels(&t, err)
                         : !take_labels(&t, err) || !state_plan(&t, err))
        return false;
    drop_comparison_if_late(&t); /* a teacher's time is known only now */
    return (!t.compares || calibrate_base(&t, err)) && train_body(&t, err) &&
           calibrate_tuned(&t, err) && workspace_publish(&t.workspace, err);
}

void tune_result_cleanup(struct tune_result *result)
{
    arena_cleanup(&result->arena);
}
