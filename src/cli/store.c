/* `umpire store`, whose first word says what to do. */
#include "base/file.h"
#include "base/log.h"
#include "cli/labelled.h"
#include "cli/store_versions.h"
#include "store/export.h"
#include "store/forget.h"
#include "store/import.h"
#include "store/schema.h"

static bool export_rows(struct db *db, const struct arguments *arguments, struct error *err)
{
    const char *path = flag_value(arguments, "output"), *only = flag_value(arguments, "questions");
    CLEANUP(labelled) struct labelled files = {0};
    CLEANUP(draft) struct draft draft = {0};

    if (!labelled_check_output(arguments, "output", err) ||
        (only && !(files.questions_json =
                       dataset_load_questions(&files.questions, only, &files.arena, err))) ||
        (path && !draft_open_private(&draft, path, db_path(db) ? db_path(db) : "-", err)))
        return false;

    struct store_export job = {path ? draft.stream : stdout, path ? path : "standard output",
                               only ? &files.questions : NULL};
    if (!store_export(db, &job, err) || (path && !draft_commit(&draft, err)))
        return false;
    log_info("exported %zu labelled decisions", job.count);
    return true;
}

static bool import_rows(struct db *db, const struct arguments *arguments, struct error *err)
{
    const char *reviewer = flag_value(arguments, "reviewer");
    CLEANUP(labelled) struct labelled files = {0};
    int source = 0;

    if (reviewer && (strlen(reviewer) > MAX_REVIEWER_BYTES || !text_is_utf8(str_of(reviewer))))
        return fail(err, ERR_USAGE, "--reviewer must be UTF-8, of at most %d bytes",
                    MAX_REVIEWER_BYTES);
    if (!flag_choice(arguments, "source", label_source_names, &source, err))
        return false;
    if (flag_given(arguments, "questions")
            ? !labelled_open(&files, arguments, err)
            : !(files.rows = rows_open(arguments->words[0], &files.options.rows, err)))
        return false;

    struct store_import job = {files.rows, &files.options, files.questions_json,
                               .labeller = {reviewer ? reviewer : "", source}};
    if (files.questions.state.json) { /* the file is a whole request */
        job.questions = json_object_get(files.questions_json, "questions");
        job.settings = json_object_get(files.questions_json, "x_umpire");
    }
    if (!store_import(db, &job, err))
        return false;
    printf("Imported %zu labelled rows; %zu had no label.\n", job.count, job.unlabelled);
    return true;
}

static bool forget(struct db *db, const struct arguments *arguments, struct error *err)
{
    const char *id = flag_value(arguments, "id");
    size_t count = 0;
    double days = 0;

    if (arguments->flag_count != 2 || !(id || flag_given(arguments, "older-than")))
        return fail(err, ERR_USAGE, "give one --id ID, or --older-than DAYS");
    if (!flag_number(arguments, "older-than", 0, 36500, &days, err) ||
        !(id ? store_forget_text(db, id, &count, err)
             : store_forget_before(db, db_now() - days * 86400, &count, err)))
        return false;
    if (id && count == 0)
        return fail(err, ERR_INPUT, "%s has no decision with the id %s", db_name(db), id);
    printf("Forgot %zu decision%s.\n", count, count == 1 ? "" : "s");
    return true;
}

static const struct verb {
    const char *name;
    bool (*run)(struct db *db, const struct arguments *arguments, struct error *err);
    const char *flags[8]; /* beside --store */
    bool takes_rows;      /* and so may make the store */
} verbs[] = {
    {"export", export_rows, {"questions", "output"}},
    {"import",
     import_rows,
     {"questions", "text-column", "label-column", "map-label", "encoding", "reviewer", "source"},
     .takes_rows = true},
    {"forget", forget, {"id", "older-than"}},
    {"versions", store_versions_list, {"question", "json"}},
    {"rollback", store_versions_roll_back, {"question", "to"}},
};

static bool takes_flag(const struct verb *verb, const char *name)
{
    for (const char *const *flag = verb->flags; *flag; flag++)
        if (strcmp(*flag, name) == 0)
            return true;
    return strcmp(name, "store") == 0;
}

static const struct verb *find_verb(const struct arguments *arguments, struct error *err)
{
    const struct verb *verb = verbs, *end = verbs + COUNT_OF(verbs);

    while (verb < end &&
           (arguments->word_count == 0 || strcmp(verb->name, arguments->words[0]) != 0))
        verb++;
    if (verb == end)
        return fail(err, ERR_USAGE, "the use is `umpire store %s`", command_store.usage);
    if (arguments->word_count != 1u + verb->takes_rows)
        return fail(err, ERR_USAGE, "`umpire store %s` takes %s", verb->name,
                    verb->takes_rows ? "one file of rows, or - for standard input" : "only flags");
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (!takes_flag(verb, arguments->flags[i].name))
            return fail(err, ERR_USAGE, "`umpire store %s` has no flag --%s", verb->name,
                        arguments->flags[i].name);
    return flag_given(arguments, "store") ? verb : fail(err, ERR_USAGE, "--store STORE is missing");
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    const struct verb *verb = find_verb(arguments, err);
    CLEANUP(db)
    struct db *db =
        verb ? store_create(flag_value(arguments, "store"), verb->takes_rows, err) : NULL;
    struct arguments rest = *arguments;

    if (!db)
        return EXIT_ERROR;
    db_set_timeout(db, 600);
    rest.words++;
    rest.word_count--;
    return verb->run(db, &rest, err) ? EXIT_DONE : EXIT_ERROR;
}

static const struct flag flags[] = {
    {"store", 0, "STORE", "a SQLite file or a postgresql:// URL"},
    {"questions", 'q', "FILE",
     "export: only these questions; import: the rows' questions, unless they are an export"},
    {"output", 'o', "FILE", "export: where the rows go (default: standard output)"},
    {"text-column", 0, "NAME", "import: the column with the text, as for `eval`"},
    {"label-column", 0, "[ID=]NAME", "import: the column with a question's labels"},
    {"map-label", 0, "OLD=NEW", "import: read one label as another"},
    {"encoding", 0, "NAME", "import: the rows' encoding (default: UTF-8)"},
    {"reviewer", 0, "NAME", "import: who gave the labels"},
    {"source", 0, "SOURCE", "import: person (default) or model"},
    {"id", 0, "ID", "forget: this decision, and all others that have its text"},
    {"older-than", 0, "DAYS", "forget: all older decisions, with a label or without"},
    {"question", 0, "ID", "versions, rollback: a question's id or key"},
    {"to", 0, "N", "rollback: the version to go to (default: the one before); 0 for none"},
    {"json", 0, NULL, "versions: print JSON"},
    {0},
};

const struct command command_store = {
    .name = "store",
    .usage = "export|import|forget|versions|rollback --store STORE [OPTIONS]",
    .summary = "Export, import or forget a store's decisions, and list or roll back its versions",
    .example = "umpire store export --store umpire.db -o labelled.jsonl\n"
               "umpire store import --store umpire.db --questions questions.json tickets.csv\n"
               "umpire store forget --store umpire.db --older-than 365\n"
               "umpire store rollback --store umpire.db --question desk",
    .flags = flags,
    .run = run,
};
