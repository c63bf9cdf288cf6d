#include "base/host.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "review/learner.h"
#include "review/learner_process.h"
#include "store/schema.h"

#include <stdlib.h>

/* Reading a question's labels can take long, and nobody is waiting. */
enum { STORE_TIMEOUT = 300 };

static void hide_progress(const char *label, uint64_t done, uint64_t total)
{
    (void)label, (void)done, (void)total;
}

static bool read_flags(struct learner_options *o, const struct arguments *arguments,
                       struct error *err)
{
    static const char *const formats[] = {[LOG_TEXT] = "text", [LOG_JSON] = "json", NULL};
    bool follows = flag_given(arguments, "follow");
    int format = LOG_TEXT;

    *o = (struct learner_options){.refitter = {.options = arguments->decider,
                                               .teacher = flag_value(arguments, "teacher"),
                                               .progress = terminal_progress_rows,
                                               .tunes = flag_given(arguments, "tune")},
                                  .forces = flag_given(arguments, "force")};
    if (arguments->word_count > 0)
        return fail(err, ERR_USAGE, "learn takes its rows from --store, and no file");
    if (!flag_given(arguments, "max-error"))
        return fail(err, ERR_USAGE, "--max-error E is missing");
    if (flag_given(arguments, "calibration") && !o->refitter.teacher)
        return fail(err, ERR_USAGE,
                    "--calibration is for a --teacher; a refit starts from the model");
    if (follows && o->forces)
        return fail(err, ERR_USAGE, "--force is for one run, and not for --follow");
    if (!flag_number(arguments, "max-error", 0.0001, 0.9, &o->refitter.max_error, err) ||
        !flag_choice(arguments, "log-format", formats, &format, err))
        return false;
    log_set_format((enum log_format)format);
    o->refitter.is_background = follows;
    if (follows || format == LOG_JSON)
        o->refitter.progress = o->refitter.options.hub.progress = hide_progress;
    return true;
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    const char *given = flag_value(arguments, "store");
    const char *location = given ? given : getenv(LEARNER_STORE_VARIABLE);
    struct learner_options options;

    if (!location || !*location)
        error_set(err, ERR_USAGE, "--store STORE is missing");
    if (err->kind != ERR_NONE || !read_flags(&options, arguments, err))
        return EXIT_ERROR;

    bool follows = flag_given(arguments, "follow"); /* then it waits for a store that is down */
    CLEANUP(db)
    struct db *db = options.refitter.db =
        (follows ? store_create : store_open)(location, false, err);
    if (!db)
        return EXIT_ERROR;
    db_set_timeout(db, STORE_TIMEOUT);
    if (!follows)
        return learner_run(&options, err) ? EXIT_DONE : EXIT_ERROR;
    host_run_in_background("umpire-learn");
    host_heap_keep_little();
    learner_follow(&options);
}

static const struct flag flags[] = {
    {"store", 0, "STORE", "a SQLite file or a postgresql:// URL"},
    {"max-error", 0, "E", "at most this share of confident answers may be wrong"},
    {"teacher", 0, "MODEL", "a model, pair or remote that labels what waits in the queue"},
    {"tune", 0, NULL,
     "also fine-tune the model for each question, and keep that if it is no worse"},
    {"force", 0, NULL, "refit even with no new labels, or after a rollback"},
    {"follow", 0, NULL, "keep on as labels come, at a low priority, as `serve --max-error` does"},
    {"log-format", 0, "FORMAT", "text (default) or json"},
    {0},
};

const struct command command_learn = {
    .name = "learn",
    .usage = "[-m MODEL] --store STORE --max-error E [--teacher MODEL] [--tune]",
    .summary = "Make new versions from the labels in a store",
    .example = "umpire learn -m minilm --store umpire.db --max-error 0.05",
    .flags = flags,
    .flag_sets = FLAGS_MODEL | FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run,
};
