/* Reads one question's entry in a calibration file. */
#include "api/jev.h"
#include "calibration/file_fields.h"
#include "calibration/internal.h"

#include <float.h>
#include <stdio.h>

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

static bool read_view(struct view_fit *view, const json_t *json, const struct fit *fit,
                      const struct identity *model, struct arena *arena, struct error *err)
{
    static const char *const keys[] = {
        "readout",       "scale",      "bias",         "feature_weights",
        "field_weights", "word_scale", "scarce_scale", "scarce_handicap",
        "by_window",     NULL};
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
    view->by_window = field_bool_or(&f, "by_window", false);
    if (view->by_window && !(view->feature_weights && fit->question.type == QUESTION_NOUL))
        field_reject(&f, "by_window", "is for a noul with feature_weights");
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

bool fit_file_read(struct fit *fit, const json_t *json, const struct calibration *part,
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
