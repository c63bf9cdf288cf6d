#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/eval_summary.h"
#include "cli/labelled.h"
#include "cli/terminal.h"

struct evaluations {
    struct evaluation *each;
    size_t count;
};

static void evaluations_cleanup(struct evaluations *all)
{
    for (size_t i = 0; all->each && i < all->count; i++)
        evaluation_cleanup(&all->each[i]);
    mem_free(all->each);
}

static void warn_of_questions(const struct evaluation *evaluation, const struct dataset *dataset)
{
    for (size_t t = 0; t < dataset->topic_count; t++) {
        const struct question_figures *figures = &evaluation->questions[t];

        if (figures->refusal)
            log_warning("%s", figures->refusal);
        if (figures->fitted_on > 0)
            log_warning("the calibration of \"%.*s\" was fitted on %zu of these %zu rows, so the "
                        "figures are better than new rows will give",
                        STR_BRIEF(figures->question->id), figures->fitted_on,
                        figures->metrics.count);
    }
}

static void warn_of_picked_rows(const struct dataset *dataset)
{
    size_t count = 0;

    for (size_t e = 0; e < dataset->example_count; e++)
        count += dataset->examples[e].train_only;
    if (count > 0)
        log_warning("%zu of these rows were not drawn at random, so the figures are not those of "
                    "your traffic",
                    count);
}

/* A question that one model cannot be asked is left out for that model, but something must remain.
 */
static bool check_answered(const struct evaluations *all, const struct dataset *dataset,
                           struct error *err)
{
    for (size_t i = 0; i < all->count; i++)
        for (size_t t = 0; t < dataset->topic_count; t++)
            if (all->each[i].questions[t].metrics.count > 0)
                return true;
    return fail(err, ERR_REQUEST, "no labelled question was answered, so there is no report");
}

static bool write_reports(const struct report *report, const struct arguments *arguments,
                          struct error *err)
{
    const char *page = flag_value(arguments, "html");
    CLEANUP(buffer) struct buffer text = {0};

    if (page && !(report_write_html(&text, report, err) &&
                  file_write_private(page, buffer_str(&text), labelled_input(arguments), err)))
        return false;
    if (!flag_given(arguments, "json"))
        return eval_summary_print(report, err);
    buffer_clear(&text);
    if (!report_write_json(&text, report, err))
        return false;
    fputs(text.data, stdout);
    return true;
}

static bool evaluate_all(const struct arguments *arguments, struct error *err)
{
    CLEANUP(labelled) struct labelled files = {0};
    size_t within = WITHIN_AS_CALIBRATED;

    if (!flag_size(arguments, "within", 0, MAX_LEVELS - 2, &within, err) ||
        !labelled_check_output(arguments, "html", err) || !labelled_read(&files, arguments, err))
        return false;

    warn_of_picked_rows(&files.dataset);
    if (arguments->decider.precision && strcmp(arguments->decider.precision, "auto") == 0)
        log_warning("eval reads every row in int16, whose answers auto follows; to check auto "
                    "itself or its speed, use `umpire batch`");

    CLEANUP(decider) struct decider *decider = labelled_decider(arguments, err);
    if (!decider)
        return false;

    CLEANUP(evaluations) struct evaluations all = {0};
    const struct served *served = decider_served(decider, &all.count);
    all.count = min_size(all.count, max_size(arguments->decider.model_count, 1));
    all.each = mem_alloc(all.count, sizeof *all.each, err);
    for (size_t i = 0; all.each && i < all.count; i++) {
        struct dataset_run run = {decider, served[i].name, &files.dataset, terminal_progress_rows};

        all.each[i].within = within;
        if (!evaluation_run(&all.each[i], &run, &arguments->decider, err))
            return false;
        warn_of_questions(&all.each[i], &files.dataset);
    }
    return all.each && check_answered(&all, &files.dataset, err) &&
           evaluations_compare(all.each, all.count, &files.dataset, err) &&
           write_reports(&(struct report){&files.dataset, all.each, all.count}, arguments, err);
}

static enum exit_code run_command(const struct arguments *arguments, struct error *err)
{
    return evaluate_all(arguments, err) ? EXIT_DONE : EXIT_ERROR;
}

static const struct flag flags[] = {
    ROW_FLAGS,
    LABEL_FLAGS,
    {"within", 0, "N", "a score is right if at most N levels off (default: as calibrated, else 0)"},
    {"json", 0, NULL, "print every figure as JSON, in place of the summary"},
    {"html", 0, "FILE", "also write a page that says whether the model can be used, and why"},
    {0},
};

const struct command command_eval = {
    .name = "eval",
    .usage = "[-m MODEL]... (--questions FILE LABELLED | --replay FILE) [--json] [--html FILE]",
    .summary = "Measure models, or a pair, on labelled rows or against recorded Jev answers",
    .example = "umpire eval -m minilm -m starter --questions questions.json tickets.csv\n"
               "umpire eval --replay jev-traffic.jsonl --html report.html",
    .flags = flags,
    .flag_sets = FLAGS_MODEL | FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run_command,
};
