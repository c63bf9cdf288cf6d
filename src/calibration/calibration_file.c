/* Reads a calibration file. Every version that was ever released must stay readable, so any
 * change of meaning needs a new CALIBRATION_VERSION. An unknown key is an error, since skipping
 * one could change answers silently; "notes" is the place for what does not. */
#include "calibration/calibration.h"
#include "calibration/internal.h"

#include "api/jev.h"
#include "base/fields.h"
#include "calibration/alike.h"

#include <float.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { ID_DIGITS = 12, DIGEST_DIGITS = 64, MAX_FEATURES = 65536, MAX_READOUTS = 16 };

/* Keeps every logit far inside a float's range. */
static const double LARGEST_WEIGHT = 1e12;

static struct fields fields_known(const json_t *object, const char *place, const char *const *keys,
                                  struct error *err)
{
    struct fields f = fields_of(object, place, ERR_INPUT, err);

    fields_allow(&f, keys);
    return f;
}

/* An absent key is an empty list. */
static const json_t *field_list(struct fields *f, const char *key, size_t least, size_t most)
{
    const json_t *list = field_array(f, key);

    if (json_array_size(list) >= least && json_array_size(list) <= most)
        return list;
    if (least == most)
        field_reject(f, key, "must be a list of %zu", least);
    else
        field_reject(f, key, "must be a list of %zu to %zu", least, most);
    return NULL;
}

static void field_names(struct fields *f, const char *key, size_t least, size_t most,
                        const char **names)
{
    const json_t *list = field_list(f, key, least, most);

    for (size_t i = 0; i < json_array_size(list); i++)
        if (!(names[i] = json_string_value(json_array_get(list, i))))
            field_reject(f, key, "must hold strings");
}

static bool read_numbers(float *out, const json_t *list, size_t count)
{
    if (json_array_size(list) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        double number = json_number_value(item);

        if (!json_is_number(item) || number < -LARGEST_WEIGHT || number > LARGEST_WEIGHT)
            return false;
        out[i] = (float)number;
    }
    return true;
}

/* A list of `rows` lists of numbers, or NULL for an absent key. */
static const float *field_matrix(struct fields *f, const char *key, size_t rows, size_t columns,
                                 struct arena *arena)
{
    const json_t *list = field_get(f, key) ? field_list(f, key, rows, rows) : NULL;
    bool ok = columns > 0;

    if (!list || !f->ok)
        return NULL;
    for (size_t r = 0; ok && r < rows; r++) /* before trusting the size */
        ok = json_array_size(json_array_get(list, r)) == columns;

    float *matrix = ok ? arena_alloc(arena, rows * columns, sizeof *matrix, f->err) : NULL;
    if (ok && !matrix)
        f->ok = false;
    for (size_t r = 0; matrix && ok && r < rows; r++)
        ok = read_numbers(matrix + r * columns, json_array_get(list, r), columns);
    if (!ok)
        field_reject(f, key, "must hold %zu numbers for each option", columns);
    return matrix;
}

/* Version 1 numbered the wordings, and gave a remote's first one as 0. */
static const char *field_prompt_version(struct fields *f, struct arena *arena)
{
    size_t version = field_size(f, "prompt_version", 0, UINT_MAX);
    char number[24];

    snprintf(number, sizeof number, "%zu", version ? version : 1);
    return f->ok ? arena_str(arena, str_of(number), f->err) : NULL;
}

static bool read_model(struct identity *model, const json_t *json, size_t version,
                       struct arena *arena, struct error *err)
{
    static const char *const keys_1[] = {"name",           "family",   "weights",
                                         "prompt_version", "variant",  "precision",
                                         "features",       "readouts", NULL};
    static const char *const keys[] = {"name",    "family",    "weights",  "files",    "wording",
                                       "variant", "precision", "features", "readouts", NULL};
    const char **readouts = arena_alloc(arena, MAX_READOUTS + 1, sizeof *readouts, err);

    if (!readouts)
        return false;

    struct fields f = fields_known(json, "a model", version == 1 ? keys_1 : keys, err);
    model->name = field_string(&f, "name");
    model->family = field_string(&f, "family");
    model->weights = field_string(&f, "weights");
    model->files = field_string_or(&f, "files", NULL);
    model->variant = field_string(&f, "variant");
    model->precision = field_string(&f, "precision");
    model->feature_count = field_size(&f, "features", 0, MAX_FEATURES);
    field_names(&f, "readouts", 0, MAX_READOUTS, readouts);
    model->readouts = readouts[0] ? readouts : NULL;
    model->wording = version == 1 ? field_prompt_version(&f, arena) : field_string(&f, "wording");
    return f.ok && model->wording;
}

static bool read_option(struct question_option *option, const json_t *json, struct arena *arena,
                        struct error *err)
{
    static const char *const keys[] = {"name", "description", NULL};
    struct fields f = fields_known(json, "an option", keys, err);

    if (!json_is_string(field_get(&f, "name")))
        field_reject(&f, "name", "must be a string");
    option->name = json_str(field_get(&f, "name"));
    return f.ok && content_read(&option->description, field_get(&f, "description"), arena, err);
}

/* A score's and a noul's options are known by their places, so their names must say the same. */
static bool name_is_right(const struct question *question, size_t index)
{
    struct str name = question->options[index].name;
    char level[24];

    if (question->type == QUESTION_NOUL)
        return str_is(name, index == NOUL_YES ? "true" : "false");
    if (question->type == QUESTION_SCORE) {
        snprintf(level, sizeof level, "%zu", index);
        return str_is(name, level);
    }
    for (size_t earlier = 0; earlier < index; earlier++)
        if (str_equal(name, question->options[earlier].name))
            return false;
    return true;
}

static bool read_question(struct question *question, struct fields *f, struct arena *arena)
{
    field_string(f, "type");
    question->type = field_choice_or(f, "type", question_type_names, QUESTION_CHOICE);
    question->combine = field_choice_or(f, "combine", combine_names, COMBINE_DEFAULT);

    bool noul = question->type == QUESTION_NOUL;
    const json_t *list = field_list(f, "options", noul ? 2 : 1, noul ? 2 : MAX_OPTIONS);
    if (!f->ok ||
        !content_read(&question->instructions, field_get(f, "instructions"), arena, f->err))
        return false;

    struct question_option *options =
        arena_alloc(arena, json_array_size(list), sizeof *options, f->err);
    question->options = options;
    question->option_count = json_array_size(list);
    for (size_t i = 0; options && f->ok && i < question->option_count; i++) {
        if (!read_option(&options[i], json_array_get(list, i), arena, f->err))
            return false;
        if (!name_is_right(question, i))
            field_reject(f, "options", "has \"%.*s\" twice or out of place",
                         STR_BRIEF(options[i].name));
    }
    return options && f->ok;
}

static bool read_state_field(struct state_field *field, const json_t *json, struct error *err)
{
    static const char *const keys[] = {"path", "least", "most", "typical", NULL};
    struct fields f = fields_known(json, "a state field", keys, err);

    field_names(&f, "path", 1, MAX_FIELD_DEPTH, field->path);
    field->depth = json_array_size(field_get(&f, "path"));
    field->least = field_number(&f, "least", -DBL_MAX, DBL_MAX);
    field->most = field_number(&f, "most", field->least, DBL_MAX);
    field->typical = field_number(&f, "typical", field->least, field->most);
    return f.ok;
}

static bool read_state_fields(struct fit *fit, const json_t *list, struct arena *arena,
                              struct error *err)
{
    struct state_field *fields = arena_alloc(arena, json_array_size(list), sizeof *fields, err);

    fit->fields = fields;
    fit->field_count = json_array_size(list);
    for (size_t i = 0; fields && i < fit->field_count; i++)
        if (!read_state_field(&fields[i], json_array_get(list, i), err))
            return false;
    return fields;
}

/* NULL for an absent key. */
static const float *field_numbers(struct fields *f, const char *key, size_t count,
                                  struct arena *arena)
{
    float *numbers = field_get(f, key) ? arena_alloc(arena, count, sizeof *numbers, f->err) : NULL;

    if (field_get(f, key) && !numbers)
        f->ok = false;
    if (numbers && !read_numbers(numbers, field_get(f, key), count))
        field_reject(f, key, "must hold %zu numbers", count);
    return numbers;
}

static bool read_text_field(struct text_field *field, const json_t *json, struct error *err)
{
    struct fields f = fields_known(json, "a text field", (const char *const[]){"path", NULL}, err);

    field_names(&f, "path", 0, MAX_FIELD_DEPTH, field->path);
    field->depth = json_array_size(field_get(&f, "path"));
    return f.ok;
}

static bool read_words(struct fit *fit, const json_t *json, struct arena *arena, struct error *err)
{
    static const char *const keys[] = {"fields",         "terms",   "rarities",
                                       "unknown_rarity", "weights", NULL};
    struct words *words = &fit->words;

    if (!json)
        return true;

    struct fields f = fields_known(json, "\"words\"", keys, err);
    const json_t *field_items = field_list(&f, "fields", 1, MAX_TEXT_FIELDS);
    const json_t *term_items = field_list(&f, "terms", 1, MAX_TERMS);
    struct text_field *fields =
        arena_alloc(arena, json_array_size(field_items), sizeof *fields, err);
    uint32_t *terms = arena_alloc(arena, json_array_size(term_items), sizeof *terms, err);
    if (!fields || !terms)
        return false;
    *words = (struct words){fields, json_array_size(field_items), terms,
                            .count = json_array_size(term_items)};
    for (size_t i = 0; f.ok && i < words->field_count; i++)
        f.ok = read_text_field(&fields[i], json_array_get(field_items, i), err);
    for (size_t i = 0; f.ok && i < words->count; i++) {
        json_int_t term = json_integer_value(json_array_get(term_items, i));

        if (!json_is_integer(json_array_get(term_items, i)) || term < (i ? terms[i - 1] + 1 : 0) ||
            term >= 1 << TERM_BITS)
            field_reject(&f, "terms", "must be rising whole numbers below %d", 1 << TERM_BITS);
        terms[i] = (uint32_t)term;
    }
    if (!field_get(&f, "rarities"))
        field_reject(&f, "rarities", "is missing");
    words->rarities = field_numbers(&f, "rarities", words->count, arena);
    words->unknown_rarity = field_number(&f, "unknown_rarity", 0, LARGEST_WEIGHT);
    words->weights = field_matrix(&f, "weights", fit->question.option_count, words->count, arena);
    return f.ok;
}

static bool read_scarce(struct fit *fit, struct fields *f, struct arena *arena)
{
    size_t options = fit->question.option_count;
    const json_t *names = field_list(f, "scarce", 0, options - 1);

    if (json_array_size(names) == 0)
        return f->ok;

    bool *scarce = arena_alloc(arena, options, sizeof *scarce, f->err);
    for (size_t i = 0; scarce && i < json_array_size(names); i++) {
        size_t k = 0;

        while (k < options &&
               !str_equal(fit->question.options[k].name, json_str(json_array_get(names, i))))
            k++;
        if (k < options)
            scarce[k] = true;
        else
            field_reject(f, "scarce", "must hold the names of options");
    }
    fit->scarce = scarce;
    return scarce && f->ok;
}

static bool read_long_states(struct fit *fit, const json_t *json, struct error *err)
{
    static const char *const keys[] = {"read", "combine", NULL};
    struct fields f = fields_known(json, "\"long_states\"", keys, err);

    fit->long_states.reading = field_choice_or(&f, "read", fit_reading_names, READING_UNFITTED);
    fit->long_states.combine = field_choice_or(&f, "combine", combine_names, COMBINE_DEFAULT);
    return f.ok;
}

static bool read_familiarity(struct fit *fit, const json_t *json, const struct calibration *part,
                             struct arena *arena, struct error *err)
{
    static const char *const keys[] = {"limit",  "length", "unknown_words", "distance", "view",
                                       "centre", NULL};
    struct familiarity *out = &fit->familiarity;

    if (!json)
        return true;

    struct fields f = fields_known(json, "\"familiar\"", keys, err);
    out->set = true;
    out->limit = field_number(&f, "limit", 0, LARGEST_WEIGHT);
    out->view = field_size_or(&f, "view", 0, part->model_count - 1, 0);
    out->feature_count = f.ok ? part->models[out->view].feature_count : 0;
    out->centre = field_numbers(&f, "centre", out->feature_count, arena);
    for (size_t m = 0; f.ok && m < MEASURE_COUNT; m++) {
        struct fields measure =
            fields_known(field_get(&f, familiarity_measure_names[m]), "a measure",
                         (const char *const[]){"mean", "spread", NULL}, err);

        out->means[m] = field_number_or(&measure, "mean", 0, LARGEST_WEIGHT, 0);
        out->spreads[m] = field_number_or(&measure, "spread", 0, LARGEST_WEIGHT, 0);
        f.ok = measure.ok;
    }
    return f.ok;
}

static double note(const json_t *notes, const char *key)
{
    return json_number_value(json_object_get(notes, key));
}

/* Notes may be anything, and are never refused. */
static struct fit_record read_record(const json_t *notes, const json_t *file_notes)
{
    const json_t *after = json_object_get(notes, "after");
    double rows = note(notes, "rows_judged");

    return (struct fit_record){note(after, "accuracy"),
                               rows > 0 ? note(after, "confident") / rows : 0,
                               note(file_notes, "max_error"), note(file_notes, "max_miss"),
                               note(file_notes, "confidence")};
}

static bool read_view(struct view_fit *view, const json_t *json, const struct fit *fit,
                      const struct identity *model, struct arena *arena, struct error *err)
{
    static const char *const keys[] = {"readout",         "scale",           "bias",
                                       "feature_weights", "field_weights",   "word_scale",
                                       "scarce_scale",    "scarce_handicap", NULL};
    static const char *const no_readouts[] = {NULL};
    size_t options = fit->question.option_count;

    if (json_is_null(json))
        return true;

    struct fields f = fields_known(json, "a view", keys, err);
    if (model->readouts)
        field_string(&f, "readout");
    view->used = true;
    view->readout =
        (size_t)field_choice_or(&f, "readout", model->readouts ? model->readouts : no_readouts, 0);
    view->scale = field_number(&f, "scale", -LARGEST_WEIGHT, LARGEST_WEIGHT);
    view->word_scale = field_number_or(&f, "word_scale", -LARGEST_WEIGHT, LARGEST_WEIGHT, 0);
    view->scarce_scale = field_number_or(&f, "scarce_scale", 0, LARGEST_WEIGHT, 0);
    view->scarce_handicap = field_number_or(&f, "scarce_handicap", 0, LARGEST_WEIGHT, 0);
    view->bias = field_numbers(&f, "bias", options, arena);
    view->feature_count = model->feature_count;
    view->feature_weights =
        field_matrix(&f, "feature_weights", options, model->feature_count, arena);
    view->field_weights = field_matrix(&f, "field_weights", options, fit->field_count, arena);
    return f.ok;
}

static bool read_pool(struct fit *fit, const json_t *json, struct error *err)
{
    static const char *const keys[] = {"share", "power", NULL};
    struct fields f = fields_known(json, "\"pool\"", keys, err);

    fit->share = field_number_or(&f, "share", 0, 1, 0.5);
    fit->power = field_number_or(&f, "power", LEAST_POWER, 1 / LEAST_POWER, 1);
    return f.ok;
}

static bool read_thresholds(struct fit *fit, const json_t *json, struct error *err)
{
    static const char *const of_noul[] = {"yes_above", "no_below", NULL};
    static const char *const of_others[] = {"min_confidence", NULL};
    bool noul = fit->question.type == QUESTION_NOUL;
    struct fields f = fields_known(json, "\"thresholds\"", noul ? of_noul : of_others, err);

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const char *key = fit_threshold_name(side);
        double least = side == SIDE_YES ? 0.5 : 0, most = side == SIDE_NO ? 0.5 : 1;

        if (str_is(json_str(field_get(&f, key)), "unreachable"))
            fit->unreachable[side] = true;
        else if (field_get(&f, key))
            *fit_threshold(&fit->thresholds, side) =
                (struct threshold){true, field_number(&f, key, least, most)};
    }
    return f.ok;
}

static bool read_fit(struct fit *fit, const json_t *json, const struct calibration *part,
                     struct arena *arena, struct error *err)
{
    static const char *const keys[] = {
        "id",     "type",         "instructions", "options",  "combine", "views",
        "pool",   "state_fields", "thresholds",   "notes",    "models",  "words",
        "scarce", "long_states",  "within",       "familiar", NULL};
    struct fields f = fields_known(json, "its entry", keys, err);
    const json_t *fields = field_list(&f, "state_fields", 0, MAX_STATE_FIELDS);
    const json_t *views = field_list(&f, "views", part->model_count, part->model_count);

    fit->question.id = json_str(field_get(&f, "id"));
    if (json_is_null(json_array_get(views, 0)))
        field_reject(&f, "views", "must use the first model");
    fit->within = field_size_or(&f, "within", 0, MAX_LEVELS, 0);
    if (!read_question(&fit->question, &f, arena) || !read_state_fields(fit, fields, arena, err) ||
        !read_words(fit, field_get(&f, "words"), arena, err) || !read_scarce(fit, &f, arena) ||
        !read_familiarity(fit, field_get(&f, "familiar"), part, arena, err) ||
        !read_long_states(fit, field_get(&f, "long_states"), err))
        return false;
    for (size_t v = 0; v < part->model_count; v++)
        if (!read_view(&fit->views[v], json_array_get(views, v), fit, &part->models[v], arena, err))
            return false;
    return read_pool(fit, field_get(&f, "pool"), err) &&
           read_thresholds(fit, field_get(&f, "thresholds"), err);
}

/* A question's own models, or else the file's. */
static const json_t *models_of(const json_t *question, const json_t *file)
{
    const json_t *own = json_object_get(question, "models");

    return own ? own : json_object_get(file, "models");
}

/* Adds the part if it is new. */
static struct calibration *part_for(struct calibration *first, const json_t *models, size_t version,
                                    struct error *err)
{
    const json_t *questions = json_object_get(first->json, "questions");
    struct calibration *part = first;
    size_t count = 0;

    for (; part->model_list; part = part->next) {
        if (json_equal(part->model_list, models))
            return part;
        if (!part->next) {
            if (!(part->next = arena_alloc(&first->arena, 1, sizeof *part, err)))
                return NULL;
            *part->next = (struct calibration){.name = first->name,
                                               .id = first->id,
                                               .fingerprint = first->id,
                                               .text_format = first->text_format,
                                               .rows_digest = first->rows_digest};
        }
    }
    part->model_list = models;
    part->model_count = json_array_size(models);
    if (part->model_count < 1 || part->model_count > MAX_VIEWS)
        return fail(err, ERR_INPUT, "\"models\" must be a list of 1 to %d", MAX_VIEWS);
    for (size_t v = 0; v < part->model_count; v++)
        if (!read_model(&part->models[v], json_array_get(models, v), version, &first->arena, err))
            return NULL;
    for (size_t i = 0; i < json_array_size(questions); i++)
        count += json_equal(models_of(json_array_get(questions, i), first->json), models) != 0;
    part->fits = arena_alloc(&first->arena, count, sizeof *part->fits, err);
    part->logged = arena_alloc(&first->arena, MISMATCHES_LOGGED, sizeof *part->logged, err);
    return part->fits && part->logged ? part : NULL;
}

static bool read_fits(struct calibration *c, const json_t *list, size_t version, struct error *err)
{
    const struct question *earlier[MAX_FITS];
    size_t order[MAX_OPTIONS];

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *json = json_array_get(list, i);
        struct calibration *part = part_for(c, models_of(json, c->json), version, err);

        if (!part)
            return false;

        struct fit *fit = &part->fits[part->fit_count++];
        if (!read_fit(fit, json, part, &c->arena, err))
            return fail_within(err, "question %zu (\"%.*s\")", i + 1, STR_BRIEF(fit->question.id));
        fit->record =
            read_record(json_object_get(json, "notes"), json_object_get(c->json, "notes"));
        earlier[i] = &fit->question;
        for (size_t j = 0; j < i; j++)
            if (questions_alike(earlier[i], earlier[j], ALIKE_EXACTLY, order))
                return fail(err, ERR_INPUT, "questions %zu and %zu are the same", j + 1, i + 1);
    }
    return true;
}

int calibration_compare_marks(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

static bool is_hex(struct str text, size_t digits)
{
    return text.length == digits && strspn(text.data, "0123456789abcdef") == digits;
}

static bool read_marks(struct calibration *c, const json_t *list, struct error *err)
{
    c->mark_count = json_array_size(list);
    c->marks = arena_alloc(&c->arena, c->mark_count, sizeof *c->marks, err);
    if (!c->marks)
        return false;
    for (size_t i = 0; i < c->mark_count; i++) {
        struct str hex = json_str(json_array_get(list, i));

        if (!is_hex(hex, STATE_MARK_DIGITS))
            return fail(err, ERR_INPUT, "\"fitted_states\" must hold strings of %d hex digits",
                        STATE_MARK_DIGITS);
        c->marks[i] = strtoull(hex.data, NULL, 16);
    }
    qsort(c->marks, c->mark_count, sizeof *c->marks, calibration_compare_marks);
    return true;
}

/* Of the values, so that line endings and indentation do not matter. */
static bool compute_id(struct calibration *c, struct error *err)
{
    CLEANUP(mem) char *text = json_dumps(c->json, JSON_COMPACT);

    if (!text)
        return fail(err, ERR_MEMORY, "out of memory");

    struct sha256 hash = sha256_begin();
    sha256_add(&hash, text, strlen(text));
    if (!sha256_end(&hash, &c->id, err))
        return false;
    c->id.hex[ID_DIGITS] = '\0';
    c->fingerprint = c->id;
    return true;
}

static bool read_document(struct calibration *c, struct error *err)
{
    static const char *const text_formats[] = {"plain", "auto", "email", "html", NULL};

    if (!str_is(json_str(json_object_get(c->json, "format")), CALIBRATION_FORMAT))
        return fail(err, ERR_INPUT, "not a calibration file; `umpire calibrate` makes those");

    struct fields f = fields_of(c->json, "the file", ERR_INPUT, err);
    size_t version = field_size(&f, "version", 1, INT_MAX);
    if (version > CALIBRATION_VERSION)
        return fail(err, ERR_INPUT, "its format is version %zu, which needs a newer umpire",
                    version);
    fields_allow(&f, (const char *const[]){"$schema", "format", "version", "models", "questions",
                                           "notes", version == 1 ? "fitted_states" : "rows_digest",
                                           version == 1 ? NULL : "text_format", NULL});
    c->text_format = text_formats[field_choice_or(&f, "text_format", text_formats, 0)];
    c->rows_digest = field_string_or(&f, "rows_digest", NULL);
    if (c->rows_digest && !is_hex(str_of(c->rows_digest), DIGEST_DIGITS)) /* it names a file */
        field_reject(&f, "rows_digest", "must be %d hex digits", DIGEST_DIGITS);
    field_list(&f, "models", 1, MAX_VIEWS);

    const json_t *questions = field_list(&f, "questions", 1, MAX_FITS);
    const json_t *marks = field_array(&f, "fitted_states");
    return f.ok && compute_id(c, err) && read_fits(c, questions, version, err) &&
           read_marks(c, marks, err);
}

/* Takes over `json`, which is NULL after a failure to parse it. */
static struct calibration *calibration_from(json_t *json, const char *name, struct error *err)
{
    CLEANUP(json) json_t *owned = json;
    CLEANUP(calibration) struct calibration *c = json ? mem_alloc(1, sizeof *c, err) : NULL;

    if (!c)
        return NULL;
    c->json = TAKE(owned);
    c->name = arena_str(&c->arena, str_of(name), err);
    if (c->name && read_document(c, err))
        return TAKE(c);
    if (err->kind != ERR_MEMORY)
        err->kind = ERR_INPUT; /* content_read() speaks of requests */
    return fail_within(err, "%s", name);
}

struct calibration *calibration_load(const char *path, struct error *err)
{
    return calibration_from(json_read(path, ERR_INPUT, err), path, err);
}

struct calibration *calibration_parse(struct str text, const char *name, struct error *err)
{
    return calibration_from(json_parse(text, name, ERR_INPUT, err), name, err);
}

void calibration_destroy(struct calibration *calibration)
{
    if (!calibration)
        return;
    json_decref(calibration->json);
    arena_cleanup(&calibration->arena);
    mem_free(calibration);
}
