#include "base/numbers.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "hub/catalogue.h"
#include "hub/inventory.h"
#include "hub/places.h"
#include "roster/footprint.h"

static const char *const proof_names[] = {"-", "tokens", "format", "weights"};

struct model_row {
    const char *name;
    struct located found;
    const char *family;  /* NULL if it cannot be run */
    const char *problem; /* and why */
    uint64_t bytes;      /* 0 if it cannot be run */
    uint64_t memory;     /* likewise */
    enum footprint_level fit;
};

struct model_list {
    struct arena arena;
    const struct hub_options *hub;
    const char *models_dir;
    struct engine *engine;
    struct headroom room;
    struct model_row *rows;
    size_t count;
};

static void model_list_cleanup(struct model_list *list)
{
    engine_destroy(list->engine);
    arena_cleanup(&list->arena);
}

static void set_footprint(const struct model_list *list, struct model_row *row, struct footprint f)
{
    row->memory = footprint_usual(&f);
    row->fit = footprint_level(&f, list->room);
}

/* Keeps the error in the model's row, so that the others are still listed. */
static bool set_problem(struct model_list *list, struct model_row *row, const struct error *problem,
                        struct error *err)
{
    if (problem->kind == ERR_MEMORY)
        return fail(err, ERR_MEMORY, "%s", problem->message);
    row->problem = arena_str(&list->arena, str_of(problem->message), err);
    return row->problem;
}

static bool add_entry(struct model_list *list, const struct catalogue_entry *entry,
                      struct error *err)
{
    struct model_row *row = &list->rows[list->count++];
    struct model_options options = model_options_for(list->engine, NULL);
    struct error problem;

    *row = (struct model_row){entry->name, .family = entry->family, .bytes = entry->bytes};
    if (!hub_find_unchecked(entry->name, list->hub, &row->found, &list->arena, &problem) &&
        !set_problem(list, row, &problem, err))
        return false;
    row->found.entry = entry;
    set_footprint(list, row, footprint_guess(entry, &options, 0, row->found.path));
    return true;
}

static bool add_found(struct model_list *list, const char *name, struct error *err)
{
    struct model_row *row = &list->rows[list->count];
    struct footprint footprint;
    struct error problem;

    *row = (struct model_row){name};
    if (!hub_find_unchecked(name, list->hub, &row->found, &list->arena, &problem)) {
        list->count++;
        return set_problem(list, row, &problem, err);
    }
    if (!row->found.path) /* only some of its files are here */
        return true;
    for (size_t i = 0; i < list->count; i++)
        if (list->rows[i].found.path && strcmp(list->rows[i].found.path, row->found.path) == 0)
            return true;
    list->count++;

    struct model_options options = model_options_for(list->engine, NULL);
    CLEANUP(model)
    struct model *model = footprint_inspect(&footprint, row->found.path, &options, 0, &problem);
    if (!model)
        return set_problem(list, row, &problem, err);
    row->family = model->family->name;
    row->bytes = checkpoint_size(model->checkpoint);
    set_footprint(list, row, footprint);
    return true;
}

static bool list_models(struct model_list *list, struct error *err)
{
    const struct catalogue *catalogue = catalogue_get(err);
    struct listing names = {0};

    if (!catalogue || !hub_inventory(list->hub, &names, &list->arena, err))
        return false;
    list->models_dir = hub_models_dir(list->hub, &list->arena, err);
    list->rows = arena_alloc(&list->arena, catalogue->count + names.count, sizeof *list->rows, err);
    list->engine = engine_create(&(struct engine_options){.threads = 1}, err);
    if (!list->models_dir || !list->rows || !list->engine)
        return false;
    list->room = footprint_headroom(list->models_dir);

    for (size_t i = 0; i < catalogue->count; i++)
        if (!add_entry(list, &catalogue->entries[i], err))
            return false;
    for (size_t i = 0; i < names.count; i++)
        if (!add_found(list, names.files[i].path, err))
            return false;
    return true;
}

static void print_languages(const struct catalogue_entry *entry)
{
    int used = entry && entry->languages ? 0 : printf("%s", entry ? "many" : "?");
    const json_t *code;
    size_t i;

    json_array_foreach (entry ? entry->languages : NULL, i, code)
        used += printf("%s%s", i ? "," : "", json_string_value(code));
    printf("%*s", used < 10 ? 11 - used : 1, "");
}

static void print_row(const struct model_row *row, size_t name_columns)
{
    const struct catalogue_entry *entry = row->found.entry;

    terminal_print(stdout, str_of(row->name), name_columns);
    printf("  %-10s  %6s  %-4s  %-10s  ", row->family, size_text(row->bytes).text,
           row->found.path ? "yes" : "no", entry ? entry->licence : "?");
    print_languages(entry);
    printf("%-7s  %s\n", proof_names[entry ? entry->proof : 0], footprint_level_names[row->fit]);
}

static void print_table(const struct model_list *list, const json_t *profiles)
{
    size_t columns = 0, unusable = 0;
    const json_t *profile;
    const char *name;

    for (size_t i = 0; i < list->count; i++)
        if (list->rows[i].family)
            columns = max_size(columns, terminal_columns(str_of(list->rows[i].name)));
    terminal_print(stdout, STR("NAME"), columns);
    puts("  FAMILY        SIZE  HERE  LICENCE     LANGUAGES  PROOF    FIT");
    for (size_t i = 0; i < list->count; i++)
        if (list->rows[i].family)
            print_row(&list->rows[i], columns);

    putchar('\n');
    json_object_foreach ((json_t *)profiles, name, profile)
        printf("The profile %s is %s.\n", name,
               json_string_value(json_object_get(profile, "description")));
    puts("PROOF is what equals the reference: token ids, answers on a checkpoint of the same\n"
         "format, or answers on these very weights.");
    printf("FIT is against %s of available memory. Models are kept in ",
           size_text(list->room.memory).text);
    terminal_print(stdout, str_of(list->models_dir), 0);
    puts(".");

    for (size_t i = 0; i < list->count; i++) {
        if (!list->rows[i].problem)
            continue;
        fputs(unusable++
                  ? "  "
                  : "\nAlso there, but not usable as it is (`umpire plan MODEL` says why):\n  ",
              stdout);
        terminal_print(stdout, str_of(list->rows[i].name), 0);
        putchar('\n');
    }
}

static json_t *size_json(uint64_t bytes)
{
    return bytes > 0 ? json_integer((json_int_t)bytes) : json_null();
}

static json_t *row_json(const struct model_row *row)
{
    const struct catalogue_entry *entry =
        row->found.entry ? row->found.entry : &(struct catalogue_entry){0};

    /* A file's name need not be UTF-8, as JSON must be; such a one is null. */
    return json_pack(
        "{so? ss? ss? ss? ss? so? so ss? sO? si so ss? ss?}", "name", json_string(row->name),
        "family", row->family, "description", entry->description, "repository", entry->repository,
        "revision", entry->revision, "path", json_string(row->found.path), "bytes",
        size_json(row->bytes), "licence", entry->licence, "languages", entry->languages, "proof",
        entry->proof, "memory_bytes", size_json(row->memory), "fit",
        row->memory ? footprint_level_names[row->fit] : NULL, "problem", row->problem);
}

static json_t *list_json(const struct model_list *list, const json_t *profiles)
{
    json_t *models = json_array();

    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(models, row_json(&list->rows[i])) != 0)
            json_decref(TAKE(models));
    return json_pack("{so sO so? sI}", "models", models, "profiles", profiles, "models_dir",
                     json_string(list->models_dir), "available_memory_bytes",
                     (json_int_t)list->room.memory);
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(model_list) struct model_list list = {.hub = &arguments->decider.hub};
    const json_t *profiles = hub_builtin_profiles(err);

    if (arguments->word_count > 0) {
        error_set(err, ERR_USAGE,
                  "it lists all models and takes no name; for one, use `umpire plan MODEL`");
        return EXIT_USAGE;
    }
    if (!profiles || !list_models(&list, err))
        return EXIT_ERROR;
    if (flag_given(arguments, "json"))
        return terminal_print_json(list_json(&list, profiles), err) ? EXIT_DONE : EXIT_ERROR;
    print_table(&list, profiles);
    return EXIT_DONE;
}

const struct command command_models = {
    .name = "models",
    .usage = "[FLAGS]",
    .summary = "List the catalogue and the models on this machine, and whether each fits",
    .example = "umpire models",
    .flags = (const struct flag[]){{"json", 0, NULL, "print JSON"}, {0}},
    .flag_sets = FLAGS_HUB,
    .run = run,
};
