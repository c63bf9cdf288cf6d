#include "base/file.h"
#include "calibration/calibration.h"
#include "cli/calibrate_summary.h"
#include "cli/labelled.h"
#include "cli/terminal.h"
#include "report/report.h"

static bool read_flags(struct calibrator *calibrator, const struct arguments *arguments,
                       struct error *err)
{
    struct targets *targets = &calibrator->targets;

    if (!flag_given(arguments, "output"))
        return fail(err, ERR_USAGE, "-o FILE is missing");
    if (flag_given(arguments, "calibration"))
        return fail(err, ERR_USAGE, "calibrate starts from the model itself; -o names its result");
    targets->confidence = 0.95;
    return flag_number(arguments, "max-error", 0.0001, 0.9, &targets->max_error, err) &&
           flag_number(arguments, "max-miss", 0.0001, 0.9, &targets->max_miss, err) &&
           flag_number(arguments, "confidence", 0.5, 0.9999, &targets->confidence, err) &&
           flag_number(arguments, "holdout", 0.05, 0.95, &calibrator->holdout, err) &&
           flag_check_one_model(arguments, err) && check_output(arguments, "output", err);
}

static bool check_targets(const struct targets *targets, const struct dataset *dataset,
                          struct error *err)
{
    for (size_t t = 0; t < dataset->topic_count; t++)
        if (dataset->topics[t].question.type == QUESTION_NOUL)
            return true;
    return targets->max_miss == 0 ||
           fail(err, ERR_USAGE, "--max-miss is for nouls, and none of the questions is one");
}

static bool save_and_report(const struct calibrator *calibrator, bool replayed,
                            const struct arguments *arguments, struct error *err)
{
    const char *path = flag_value(arguments, "output");
    CLEANUP(buffer) struct buffer text = {0};

    if (!calibrator_write(&text, calibrator, err))
        return false;

    /* Never replace a good file with one that would not load. */
    CLEANUP(calibration) struct calibration *read = calibration_parse(buffer_str(&text), path, err);
    if (!read || !fitted_rows_save(&calibrator->rows, &arguments->decider, err) ||
        !file_write(path, buffer_str(&text), err))
        return false;
    if (flag_given(arguments, "json")) {
        buffer_clear(&text);
        if (!report_calibration_json(&text, calibrator, calibration_id(read), err))
            return false;
        fputs(text.data, stdout);
        return true;
    }
    calibrate_summary_print(calibrator, replayed);
    printf("Wrote calibration %s. Use it with: --calibration ", calibration_id(read));
    terminal_print(stdout, str_of(path), 0);
    putchar('\n');
    return true;
}

static bool calibrate(const struct arguments *arguments, struct error *err)
{
    CLEANUP(labelled) struct labelled files = {0};
    CLEANUP(calibrator) struct calibrator calibrator = {0};
    size_t count;

    if (!read_flags(&calibrator, arguments, err) || !labelled_read(&files, arguments, err) ||
        !check_targets(&calibrator.targets, &files.dataset, err) ||
        !calibrator_check(&files.dataset, err))
        return false;

    CLEANUP(decider) struct decider *decider = decider_for_rows(arguments, err);
    if (!decider)
        return false;

    struct dataset_run run = {decider, decider_served(decider, &count)->name, &files.dataset,
                              terminal_progress_rows};
    return calibrator_run(&calibrator, &run, err) &&
           save_and_report(&calibrator, files.dataset.replayed, arguments, err);
}

static enum exit_code run_command(const struct arguments *arguments, struct error *err)
{
    return calibrate(arguments, err) ? EXIT_DONE : EXIT_ERROR;
}

static const struct flag flags[] = {
    ROW_FLAGS,
    LABEL_FLAGS,
    {"output", 'o', "FILE", "the calibration file to write"},
    {"max-error", 0, "E",
     "fit thresholds so that at most this share of confident answers is wrong"},
    {"max-miss", 0, "M", "for nouls: at most this share of true cases may be a confident no"},
    {"confidence", 0, "C", "how sure those bounds must be (default: 0.95)"},
    {"holdout", 0, "SHARE",
     "keep this share of the rows out of the fit, for exact bounds (default: cross-validate)"},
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
