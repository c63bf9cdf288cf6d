#include "base/file.h"
#include "calibration/calibration.h"
#include "cli/calibrate_summary.h"
#include "cli/labelled.h"
#include "cli/terminal.h"
#include "learn/replacement.h"
#include "report/report.h"
#include "roster/config.h"

#include <sys/stat.h>

static bool read_flags(struct calibrator *calibrator, const struct arguments *arguments,
                       struct error *err)
{
    struct targets *targets = &calibrator->targets;

    if (!flag_given(arguments, "output"))
        return fail(err, ERR_USAGE, "-o FILE is missing");
    if (flag_given(arguments, "calibration"))
        return fail(err, ERR_USAGE, "calibrate starts from the model itself; -o names its result");
    calibrator->holds_out_last = flag_given(arguments, "holdout-last");
    if (calibrator->holds_out_last && flag_given(arguments, "holdout"))
        return fail(err, ERR_USAGE, "give --holdout or --holdout-last, not both");
    targets->confidence = 0.95;
    targets->max_error = flag_given(arguments, "max-miss") ? 0 : DEFAULT_MAX_ERROR;
    return flag_number(arguments, "max-error", 0.0001, 0.9, &targets->max_error, err) &&
           flag_number(arguments, "max-miss", 0.0001, 0.9, &targets->max_miss, err) &&
           flag_size(arguments, "within", 0, MAX_LEVELS - 2, &targets->within, err) &&
           flag_number(arguments, "confidence", 0.5, 0.9999, &targets->confidence, err) &&
           flag_number(arguments, "holdout", 0.05, 0.95, &calibrator->holdout, err) &&
           flag_number(arguments, "holdout-last", 0.05, 0.95, &calibrator->holdout, err) &&
           flag_check_one_model(arguments, err) && labelled_check_output(arguments, "output", err);
}

static bool check_targets(const struct targets *targets, const struct dataset *dataset,
                          struct error *err)
{
    bool asked[QUESTION_TYPES] = {0};

    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++) {
        asked[t->question.type] = true;
        if (t->question.type == QUESTION_SCORE && targets->within > 0 &&
            targets->within + 1 >= t->question.option_count)
            return fail(err, ERR_USAGE, "with --within %zu, no answer to \"%.*s\" could be wrong",
                        targets->within, STR_BRIEF(t->question.id));
    }
    if (targets->within > 0 && !asked[QUESTION_SCORE])
        return fail(err, ERR_USAGE, "--within is for scores, and none of the questions is one");
    return targets->max_miss == 0 || asked[QUESTION_NOUL] ||
           fail(err, ERR_USAGE, "--max-miss is for nouls, and none of the questions is one");
}

/* What is not a calibration cannot be in use as one. */
static bool may_replace(const char *path, const struct calibrator *calibrator, struct error *err)
{
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    CLEANUP(calibration) struct calibration *old = is_file ? calibration_load(path, err) : NULL;

    if (old)
        return replacement_check(calibrator, old, err) ||
               fail_within(err, "%s is kept, unless you give --force", path);
    if (err->kind == ERR_MEMORY)
        return false;
    *err = (struct error){0};
    return true;
}

static bool save_and_report(const struct calibrator *calibrator, bool replayed,
                            const struct arguments *arguments, struct error *err)
{
    const char *path = flag_value(arguments, "output");
    bool as_json = flag_given(arguments, "json");
    CLEANUP(buffer) struct buffer text = {0};

    if (!calibrator_write(&text, calibrator, err))
        return false;
    if (!as_json) /* it also explains a refusal */
        calibrate_summary_print(calibrator, replayed);
    fflush(stdout);

    /* Never replace a good file with one that would not load. */
    CLEANUP(calibration) struct calibration *read = calibration_parse(buffer_str(&text), path, err);
    if (!read || !(flag_given(arguments, "force") || may_replace(path, calibrator, err)) ||
        !fitted_rows_save(&calibrator->rows, &arguments->decider, err) ||
        !file_write(path, buffer_str(&text), err))
        return false;
    if (as_json) {
        buffer_clear(&text);
        if (!report_calibration_json(&text, calibrator, calibration_id(read), err))
            return false;
        fputs(text.data, stdout);
        return true;
    }
    printf("Wrote calibration %s. Use it with: --calibration ", calibration_id(read));
    terminal_print(stdout, str_of(path), 0);
    putchar('\n');
    return true;
}

static bool calibrate(const struct arguments *arguments, struct error *err)
{
    CLEANUP(labelled) struct labelled files = {0};
    CLEANUP(calibrator) struct calibrator calibrator = {.options = &arguments->decider};
    size_t count;

    if (!read_flags(&calibrator, arguments, err) || !labelled_read(&files, arguments, err) ||
        !check_targets(&calibrator.targets, &files.dataset, err) ||
        !calibrator_check(&calibrator, &files.dataset, err))
        return false;

    CLEANUP(decider) struct decider *decider = labelled_decider(arguments, err);
    if (!decider)
        return false;

    struct dataset_run run = {decider, decider_served(decider, &count)->name, &files.dataset,
                              terminal_progress_rows};
    return calibrator_run(&calibrator, &run, err) &&
           save_and_report(&calibrator, files.dataset.replayed, arguments, err);
}

static enum exit_code run_command(const struct arguments *arguments, struct error *err)
{
    struct arguments uncalibrated = *arguments;
    CLEANUP(config)
    struct config *config =
        calibrator_options(&uncalibrated.decider, err) ? uncalibrated.decider.config : NULL;

    return config && calibrate(&uncalibrated, err) ? EXIT_DONE : EXIT_ERROR;
}

static const struct flag flags[] = {
    ROW_FLAGS,
    LABEL_FLAGS,
    {"output", 'o', "FILE", "the calibration file to write"},
    {"max-error", 0, "E", "at most this share of confident answers may be wrong (default: 0.1)"},
    {"max-miss", 0, "M", "for nouls: at most this share of true cases may be a confident no"},
    {"within", 0, "N", "for scores: an answer is right if it is at most N levels off"},
    {"confidence", 0, "C", "how sure those bounds must be (default: 0.95)"},
    {"holdout", 0, "SHARE",
     "keep this share of the rows out of the fit, for exact bounds (default: cross-validate)"},
    {"holdout-last", 0, "SHARE",
     "the same with the file's last rows, to judge on later ones than were fitted"},
    {"force", 0, NULL, "replace the file even with one that is worse or has no threshold"},
    {"json", 0, NULL, "print the figures as JSON, in place of the summary"},
    {0},
};

const struct command command_calibrate = {
    .name = "calibrate",
    .usage = "[-m MODEL] (--questions FILE LABELLED | --replay FILE) [--max-error E] -o FILE",
    .summary = "Fit probabilities and thresholds to your labelled rows",
    .example = "umpire calibrate -m minilm --questions questions.json tickets.csv "
               "--max-error 0.05 -o tickets.calibration.json",
    .flags = flags,
    .flag_sets = FLAGS_MODEL | FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run_command,
};
