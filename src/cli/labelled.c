#include "cli/labelled.h"

#include "base/file.h"

#include <limits.h>
#include <sys/stat.h>

/* No client's timeout is running, so this is the most that a daemon's default ever is. */
enum { ROW_BUDGET = 1 << 18 };

/* Splits at the first "="; without one, all is on the right. */
static void split(const char *text, struct str *left, struct str *right)
{
    const char *equals = strchr(text, '=');

    *left = (struct str){text, equals ? (size_t)(equals - text) : 0};
    *right = str_of(equals ? equals + 1 : text);
}

static bool read_options(struct labelled *files, const struct arguments *arguments,
                         struct error *err)
{
    struct dataset_options *options = &files->options;
    size_t most = arguments->flag_count;
    const char **texts = arena_alloc(&files->arena, most, sizeof *texts, err);
    struct label_column *columns = arena_alloc(&files->arena, most, sizeof *columns, err);
    struct label_map *maps = arena_alloc(&files->arena, most, sizeof *maps, err);

    if (!texts || !columns || !maps)
        return false;
    *options = (struct dataset_options){.rows = {texts}, .columns = columns, .maps = maps};
    options->rows.encoding = flag_value(arguments, "encoding");
    for (const struct given *flag = arguments->flags; flag < arguments->flags + most; flag++) {
        struct label_column *column = &columns[options->column_count];
        struct label_map *map = &maps[options->map_count];

        if (strcmp(flag->name, "text-column") == 0) {
            texts[options->rows.text_column_count++] = flag->values[0];
        } else if (strcmp(flag->name, "label-column") == 0) {
            split(flag->values[0], &column->question, &column->column);
            options->column_count++;
        } else if (strcmp(flag->name, "map-label") == 0) {
            split(flag->values[0], &map->before, &map->now);
            options->map_count++;
        }
    }
    return true;
}

bool labelled_open(struct labelled *files, const struct arguments *arguments, struct error *err)
{
    const char *questions = flag_value(arguments, "questions");

    if (!questions)
        return fail(err, ERR_USAGE, "--questions FILE is missing");
    if (arguments->word_count != 1)
        return fail(err, ERR_USAGE, "name one file of rows, or - for standard input");
    if (strcmp(questions, "-") == 0 && strcmp(arguments->words[0], "-") == 0)
        return fail(err, ERR_USAGE, "the questions and the rows cannot both be standard input");
    return read_options(files, arguments, err) &&
           (files->questions_json =
                dataset_load_questions(&files->questions, questions, &files->arena, err)) &&
           (files->rows = rows_open(arguments->words[0], &files->options.rows, err));
}

bool labelled_read(struct labelled *files, const struct arguments *arguments, struct error *err)
{
    const char *replay = flag_value(arguments, "replay");

    if (!replay)
        return labelled_open(files, arguments, err) &&
               dataset_read(&files->dataset, &files->questions, files->rows, &files->options, err);
    if (arguments->word_count > 0 || flag_given(arguments, "questions") ||
        flag_given(arguments, "text-column") || flag_given(arguments, "label-column"))
        return fail(err, ERR_USAGE, "--replay has its own questions and rows, so give no others");
    files->options.rows =
        (struct row_options){.encoding = flag_value(arguments, "encoding"), .stateless = true};
    files->rows = rows_open(replay, &files->options.rows, err);
    return files->rows && dataset_replay(&files->dataset, files->rows, err);
}

void labelled_cleanup(struct labelled *files)
{
    dataset_cleanup(&files->dataset);
    rows_destroy(files->rows);
    json_decref(files->questions_json);
    arena_cleanup(&files->arena);
}

const char *labelled_input(const struct arguments *arguments)
{
    return arguments->word_count > 0 ? arguments->words[0] : flag_value(arguments, "replay");
}

struct decider *labelled_decider(const struct arguments *arguments, struct error *err)
{
    struct roster_options options = arguments->decider;

    options.default_request_tokens = ROW_BUDGET;
    return decider_create(&options, NULL, err);
}

static bool same_file(const char *a, const char *b)
{
    struct stat x, y;

    return stat(a, &x) == 0 && stat(b, &y) == 0 && S_ISREG(x.st_mode) && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

/* SQLite's log holds the newest labels. */
static bool is_beside_store(const char *path, const char *store)
{
    static const char *const endings[] = {"-wal", "-shm"};
    char side[PATH_MAX];

    for (size_t i = 0; store && i < COUNT_OF(endings); i++)
        if (snprintf(side, sizeof side, "%s%s", store, endings[i]) < PATH_MAX &&
            same_file(path, side))
            return true;
    return false;
}

static bool is_input(const char *path, const struct arguments *arguments)
{
    static const char *const inputs[] = {"questions", "replay", "config", "calibration", "store"};

    for (size_t i = 0; i < arguments->flag_count; i++)
        for (size_t n = 0; n < COUNT_OF(inputs); n++)
            if (strcmp(arguments->flags[i].name, inputs[n]) == 0 &&
                same_file(path, arguments->flags[i].values[0]))
                return true;
    return arguments->word_count > 0 && same_file(path, arguments->words[0]);
}

bool labelled_check_output(const struct arguments *arguments, const char *flag, struct error *err)
{
    const char *path = flag_value(arguments, flag);
    CLEANUP(draft) struct draft trial = {0};
    struct stat status;

    if (!path)
        return true;
    if (strcmp(path, "-") == 0)
        return fail(err, ERR_USAGE, "--%s takes a file's name, not -", flag);
    if (is_input(path, arguments) || is_beside_store(path, flag_value(arguments, "store")))
        return fail(err, ERR_USAGE, "--%s would replace %s, which is an input", flag, path);

    /* Closing a pipe would end it for its reader. */
    return (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) || draft_open(&trial, path, err);
}
