#include "cli/store_versions.h"

#include "cli/terminal.h"
#include "review/due.h"
#include "store/versions.h"

#include <inttypes.h>
#include <time.h>

enum { SHORTEST_KEY = 8, ID_COLUMNS = 20 };

static bool is_named(const char *wanted, struct str key, struct str id)
{
    return !wanted || str_is(id, wanted) ||
           (strlen(wanted) >= SHORTEST_KEY && str_starts_with(key, str_of(wanted)));
}

static json_t *version_as_json(const struct db_value *row, struct error *err)
{
    CLEANUP(json) json_t *summary = store_parse(row[LISTED_SUMMARY].bytes, err);
    struct str id = row[LISTED_NAME].bytes;
    char created[32];

    if (!summary)
        return NULL;
    json_object_del(summary, "drift");
    strftime(created, sizeof created, "%FT%TZ",
             gmtime_r(&(time_t){(time_t)row[LISTED_CREATED].real}, &(struct tm){0}));

    CLEANUP(json)
    json_t *version =
        json_pack("{ss%sssIsssbsbsf}", "id", id.data, id.length, "key", row[LISTED_KEY].bytes.data,
                  "number", (json_int_t)row[LISTED_NUMBER].integer, "created", created, "in_force",
                  (int)row[LISTED_IN_FORCE].integer, "stale",
                  row[LISTED_IN_FORCE].integer && row[LISTED_STALE].integer, "max_error",
                  row[LISTED_MAX_ERROR].real);
    return json_object_update(version, summary) == 0 ? TAKE(version)
                                                     : fail(err, ERR_MEMORY, "out of memory");
}

static double number_of(const json_t *version, const char *key)
{
    return json_number_value(json_object_get(version, key));
}

static void print_version(const json_t *v)
{
    terminal_print(stdout, json_str(json_object_get(v, "id")), ID_COLUMNS);
    printf("  %.8s  %7.0f  %-20s  ", json_str(json_object_get(v, "key")).data,
           number_of(v, "number"), json_str(json_object_get(v, "created")).data);
    terminal_print(stdout, json_str(json_object_get(v, "kind")), strlen("tuned"));
    printf("  %6.0f  %6.0f  %8.1f%%  %4.1f%%  %5g%%%s%s\n", number_of(v, "labels"),
           number_of(v, "random"), 100 * number_of(v, "automated"), 100 * number_of(v, "error"),
           100 * number_of(v, "max_error"),
           json_is_true(json_object_get(v, "in_force")) ? "  in force" : "",
           json_is_true(json_object_get(v, "stale")) ? ", stale" : "");
}

bool store_versions_list(struct db *db, const struct arguments *arguments, struct error *err)
{
    const char *wanted = flag_value(arguments, "question");
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(json) json_t *versions = json_array();
    struct db_rows rows;

    if (!store_list_versions(db, &rows, &arena, err))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct db_value *row = db_row(&rows, i);

        if (!is_named(wanted, row[LISTED_KEY].bytes, row[LISTED_NAME].bytes))
            continue;

        json_t *version = version_as_json(row, err);
        if (!version)
            return false;
        if (json_array_append_new(versions, version) != 0)
            return fail(err, ERR_MEMORY, "out of memory");
    }
    if (flag_given(arguments, "json"))
        return terminal_print_json(json_pack("{sO}", "versions", versions), err);
    if (json_array_size(versions) == 0)
        puts("There is no version yet; `umpire learn` or `umpire serve --max-error` makes them.");
    else
        printf(
            "%-*s  KEY       VERSION  CREATED               KIND   LABELS  RANDOM  AUTOMATED  ERROR"
            "  TARGET\n",
            ID_COLUMNS, "QUESTION");
    for (size_t i = 0; i < json_array_size(versions); i++)
        print_version(json_array_get(versions, i));
    return true;
}

/* With none in force, only a version that is named can be gone to. */
static const struct question_state *find_question(struct db *db, const char *wanted,
                                                  bool needs_version, struct arena *arena,
                                                  struct error *err)
{
    size_t count;
    const struct question_state *all = store_question_states(db, &count, arena, err), *found = NULL;

    if (!all)
        return NULL;
    for (const struct question_state *q = all; q < all + count; q++) {
        if ((q->version == 0 && (needs_version || q->audits_since == 0)) ||
            !is_named(wanted, str_of(q->key.hex), q->name))
            continue;
        if (found)
            return fail(err, ERR_USAGE,
                        "several such questions have versions; give --question the %s that `umpire "
                        "store versions` lists",
                        wanted ? "key" : "id or the key");
        found = q;
    }
    if (!found && wanted)
        return fail(err, ERR_INPUT, "%s has no version in force for \"%s\"", db_name(db), wanted);
    return found ? found : fail(err, ERR_INPUT, "%s has no version in force", db_name(db));
}

bool store_versions_roll_back(struct db *db, const struct arguments *arguments, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct stored_version version = {0};
    size_t number = 0;
    bool is_given = flag_given(arguments, "to");

    if (!flag_size(arguments, "to", 0, INT32_MAX, &number, err))
        return false;

    const struct question_state *q =
        find_question(db, flag_value(arguments, "question"), !is_given, &arena, err);
    if (!q || (!is_given && !store_read_version(db, &q->key, q->version, &version, &arena, err)))
        return false;

    int64_t to = is_given ? (int64_t)number : version.replaced;
    size_t held = q->stale ? 0 : due_after_rollback(q->labels);
    if ((to > 0 && !store_read_version(db, &q->key, to, &version, &arena, err)) ||
        !store_roll_back(db, &q->key, to, held, err))
        return false;
    terminal_print(stdout, q->name, 0);
    printf(to > 0 ? " is back at version %" PRId64 ".\n" : " has no version now.\n", to);
    if (q->stale)
        puts("It is stale, so its answers still go to review until a new version passes.");
    else
        printf("No refit will replace it before %zu more labels, unless you run `umpire learn "
               "--force`.\n",
               held - q->labels);
    return true;
}
