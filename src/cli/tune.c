#include "cli/labelled.h"
#include "cli/terminal.h"
#include "cli/tune_summary.h"

static bool read_flags(struct tune_options *o, size_t *frozen_layers,
                       const struct arguments *arguments, struct error *err)
{
    *o = (struct tune_options){.model = flag_value(arguments, "model"),
                               .teacher = flag_value(arguments, "teacher"),
                               .folder = flag_value(arguments, "output"),
                               .input = labelled_input(arguments),
                               .roster = arguments->decider,
                               .targets = {.max_error = DEFAULT_MAX_ERROR, .confidence = 0.95},
                               .frozen_layers =
                                   flag_given(arguments, "frozen-layers") ? frozen_layers : NULL,
                               .compares = !flag_given(arguments, "no-compare"),
                               .progress = terminal_progress_rows};
    if (!o->model)
        return fail(err, ERR_USAGE, "-m MODEL is missing; `minilm` is the quickest to tune");
    if (!o->folder || !*o->folder || strcmp(o->folder, "-") == 0)
        return fail(err, ERR_USAGE, "-o FOLDER is missing");
    if (flag_given(arguments, "calibration") && !o->teacher)
        return fail(err, ERR_USAGE, "--calibration is for a --teacher; the folder gets its own");
    if (o->roster.precision && strcmp(o->roster.precision, precision_names[PRECISION_INT8]) == 0)
        return fail(err, ERR_USAGE, "training needs f32 or int16; the folder serves in int8 too");
    return flag_check_one_model(arguments, err) &&
           flag_number(arguments, "max-error", 0.0001, 0.9, &o->targets.max_error, err) &&
           flag_number(arguments, "holdout", 0.05, 0.5, &o->holdout, err) &&
           flag_number(arguments, "time-limit", 1, 1e9, &o->time_limit, err) &&
           flag_number(arguments, "learning-rate", 1e-9, 1e30, &o->rate, err) &&
           flag_size(arguments, "seed", 0, UINT32_MAX, &o->seed, err) &&
           flag_size(arguments, "epochs", 1, 1000, &o->epochs, err) &&
           flag_size(arguments, "frozen-layers", 0, 1000, frozen_layers, err);
}

static bool read_rows(struct labelled *files, const struct tune_options *options,
                      const struct arguments *arguments, struct error *err)
{
    if (!labelled_open(files, arguments, err))
        return false;
    files->options.keeps_unlabelled = options->teacher;
    return dataset_read(&files->dataset, &files->questions, files->rows, &files->options, err);
}

static enum exit_code run_command(const struct arguments *arguments, struct error *err)
{
    CLEANUP(labelled) struct labelled files = {0};
    CLEANUP(tune_result) struct tune_result result = {0};
    struct tune_options options;
    size_t frozen_layers;

    if (!read_flags(&options, &frozen_layers, arguments, err) ||
        !read_rows(&files, &options, arguments, err) ||
        !tune(&result, &options, &files.dataset, err))
        return EXIT_ERROR;
    if (flag_given(arguments, "json"))
        return tune_summary_print_json(&result, &files.dataset, err) ? EXIT_DONE : EXIT_ERROR;
    tune_summary_print(&result, &options, &files.dataset);
    return EXIT_DONE;
}

static const struct flag flags[] = {
    {"model", 'm', "MODEL",
     "what to start from: an embedding model, an NLI model, a classifier, Laya, GLiNER, GLiClass, "
     "or a bare encoder such as RoBERTa"},
    ROW_FLAGS,
    {"label-column", 0, "[ID=]NAME", "the column with a question's labels (default: its id)"},
    {"output", 'o', "FOLDER",
     "the model to write; the same command resumes a run that was stopped"},
    {"teacher", 0, "MODEL", "a model, pair or remote that gives the labels that the rows lack"},
    {"max-error", 0, "E", "at most this share of confident answers may be wrong (default: 0.1)"},
    {"holdout", 0, "SHARE",
     "the share of the rows that sets the thresholds (default: 0.2, and at most 1000 rows)"},
    {"time-limit", 0, "SECONDS",
     "shorten the training, so that the command ends in about this time"},
    {"seed", 0, "N", "for the order of the rows and for dropout (default: 0)"},
    {"epochs", 0, "N",
     "passes over the rows, at most (default: 4 to 8, by their number; 3 for an NLI model)"},
    {"learning-rate", 0, "R", "at its peak (default: 1e-4 to 1.5e-5, by the model's width)"},
    {"frozen-layers", 0, "N",
     "leave the first layers as they are, to save time and memory (default: 0; half for an "
     "NLI model)"},
    {"no-compare", 0, NULL, "do not also calibrate the base, which is slow for an NLI model"},
    {"json", 0, NULL, "print the figures as JSON, in place of the summary"},
    {0},
};

const struct command command_tune = {
    .name = "tune",
    .usage = "-m MODEL --questions FILE ROWS [--teacher MODEL] [--max-error E] -o FOLDER",
    .summary = "Fine-tune a model on your rows, and set its thresholds",
    .example = "umpire tune -m minilm --questions questions.json tickets.csv -o desk\n"
               "umpire tune -m minilm --teacher starter --questions questions.json unlabelled.csv "
               "-o desk",
    .flags = flags,
    .flag_sets = FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run_command,
};
