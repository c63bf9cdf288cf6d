#include "rows/batch.h"

#include "base/file.h"
#include "cli/labelled.h"
#include "cli/terminal.h"

#include <signal.h>
#include <unistd.h>

enum { MOST_PICKED = 100000 };

static const char *volatile unfinished_output;

static void remove_output_and_die(int number)
{
    const char *path = unfinished_output;

    if (path)
        unlink(path);
    raise(number);
}

/* A long run is often interrupted, and should leave nothing behind. */
static bool run_interruptibly(struct batch_job *job, const struct draft *draft, struct error *err)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = remove_output_and_die, .sa_flags = SA_RESETHAND}, old;

    unfinished_output = draft->temporary;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* as by nohup */
            sigaction(endings[i], &action, NULL);

    bool ok = batch_run(job, err);
    unfinished_output = NULL;
    return ok;
}

static bool answer_rows(const struct arguments *arguments, struct error *err)
{
    const char *path = flag_value(arguments, "output");
    CLEANUP(labelled) struct labelled files = {0};
    CLEANUP(draft) struct draft draft = {0};
    CLEANUP(picker) struct picker picker = {0};
    struct labelling labelling;

    if (!flag_check_one_model(arguments, err) || !labelled_check_output(arguments, "output", err) ||
        !flag_size(arguments, "pick", 1, MOST_PICKED, &picker.wanted, err) ||
        !labelled_open(&files, arguments, err))
        return false;
    if (picker.wanted > 0 && !labelling_find(&labelling, &files.questions, files.rows,
                                             &files.options, &files.arena, err))
        return false;

    CLEANUP(decider) struct decider *decider = labelled_decider(arguments, err);
    if (!decider || (path && !draft_open_private(&draft, path, labelled_input(arguments), err)))
        return false;

    struct batch_job job = {.decider = decider,
                            .questions = &files.questions,
                            .rows = files.rows,
                            .out = path ? draft.stream : stdout,
                            .out_name = path ? path : "standard output",
                            .json = flag_given(arguments, "json"),
                            .progress =
                                path || !isatty(STDOUT_FILENO) ? terminal_progress_rows : NULL,
                            .picker = picker.wanted > 0 ? &picker : NULL,
                            .labelling = &labelling};
    files.questions.model = STR("");
    if (!run_interruptibly(&job, &draft, err) || (path && !draft_commit(&draft, err)))
        return false;
    return job.bad == 0 || fail(err, ERR_INPUT, "%zu of the %zu rows got an error, not an answer",
                                job.bad, job.done);
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    return answer_rows(arguments, err) ? EXIT_DONE : EXIT_ERROR;
}

static const struct flag flags[] = {
    ROW_FLAGS,
    {"output", 'o', "FILE", "where the rows go, with their answers (default: standard output)"},
    {"json", 0, NULL, "write JSON Lines, with every probability, even for CSV or TSV rows"},
    {"pick", 0, "N", "write only the N unlabelled rows that are most worth labelling"},
    {"label-column", 0, "[ID=]NAME",
     "for --pick: the column with a question's labels (default: its id)"},
    {0},
};

const struct command command_batch = {
    .name = "batch",
    .usage = "[-m MODEL] --questions FILE ROWS [-o FILE]",
    .summary = "Answer the same questions about every row of a JSON Lines, CSV or TSV file",
    .example = "umpire batch -m minilm --questions questions.json tickets.csv -o routed.csv",
    .flags = flags,
    .flag_sets = FLAGS_MODEL | FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run,
};
