#include "api/reader.h"

#include "base/mem.h"

static struct question_option *add_options(struct reader *r, struct question *q, size_t count)
{
    struct question_option *options = arena_alloc(r->arena, count, sizeof *options, r->err);

    q->options = options;
    q->option_count = count;
    return options;
}

static bool read_choice(struct reader *r, struct place at, const json_t *json, struct question *q)
{
    size_t count = json_object_size(json);
    struct str name;
    json_t *value;

    if (!reader_expect_object(r, at, json))
        return false;
    if (count == 0)
        return reader_reject_text(r, at, "Choice question must have at least one choice: %.*s",
                                  STR_BRIEF(q->id));
    if (count > MAX_OPTIONS)
        return reader_reject_text(r, at, "Too many choices. Must have at most %d choices.",
                                  MAX_OPTIONS);

    struct question_option *option = add_options(r, q, count);
    if (!option)
        return false;
    json_object_keylen_foreach ((json_t *)json, name.data, name.length, value) {
        option->name = name;
        if (!reader_optional_content(r, place_key(at, name), value, &option++->description))
            return false;
    }
    return true;
}

static bool read_score(struct reader *r, struct place at, const json_t *json, struct question *q)
{
    static const char *const names[MAX_LEVELS] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
    size_t count = json_array_size(json);

    if (!reader_expect_array(r, at, json))
        return false;
    if (count == 0)
        return reader_reject_field(r, at, "too_short", "A score should have at least 1 level");
    if (count > MAX_LEVELS)
        return reader_reject_text(r, at, "Too many score levels. Must have at most %d levels.",
                                  MAX_LEVELS);

    struct question_option *levels = add_options(r, q, count);
    for (size_t i = 0; levels && i < count; i++) {
        levels[i].name = str_of(names[i]);
        if (!reader_content(r, place_index(at, i), json_array_get(json, i), &levels[i].description))
            return false;
    }
    return levels;
}

static bool read_noul(struct reader *r, struct place at, const json_t *json, struct question *q)
{
    static const char *const names[] = {[NOUL_NO] = "false", [NOUL_YES] = "true"};
    bool asks = q->instructions.text.length > 0;

    if (json && !json_is_null(json) && !reader_expect_object(r, at, json))
        return false;

    struct question_option *sides = add_options(r, q, COUNT_OF(names));
    if (!sides)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        sides[i].name = str_of(names[i]);
        if (!reader_optional_content(r, place_key(at, sides[i].name),
                                     json_object_get(json, names[i]), &sides[i].description))
            return false;
        asks |= sides[i].description.text.length > 0;
    }
    return asks ||
           reader_reject_text(r, at, "Noul question must have criteria or instructions: %.*s",
                              STR_BRIEF(q->id));
}

static bool read_type(struct reader *r, struct place at, const json_t *json, struct question *q)
{
    const json_t *type = json_object_get(json, "type");

    if (!type)
        return reader_reject_field(r, at, "union_tag_not_found",
                                   "A question needs a \"type\": choice, score or noul");
    for (q->type = 0; question_type_names[q->type]; q->type++)
        if (str_is(json_str(type), question_type_names[q->type]))
            return true;
    return reader_reject_usage(r, place_key(at, STR("type")),
                               "Invalid request. The type must be choice, score or noul.");
}

static bool read_settings(struct reader *r, struct place at, const json_t *json, struct question *q)
{
    static const char *const keys[] = {"yes_above", "no_below", "min_confidence", "combine", NULL};
    struct fields f = fields_of(json_is_null(json) ? NULL : json, "", ERR_REQUEST, r->err);

    fields_allow(&f, keys);
    q->thresholds = thresholds_read(&f);
    q->combine = request_enum_read(&f, "combine", combine_names);
    if (q->type != QUESTION_NOUL && (q->thresholds.yes_above.set || q->thresholds.no_below.set))
        field_reject(&f, q->thresholds.yes_above.set ? "yes_above" : "no_below",
                     "is for a noul; use \"min_confidence\"");
    return reader_accept_fields(r, at, &f);
}

static bool read_question(struct reader *r, struct place at, const json_t *json, struct question *q)
{
    static bool (*const read_criteria[])(struct reader *, struct place, const json_t *,
                                         struct question *) = {
        [QUESTION_CHOICE] = read_choice,
        [QUESTION_SCORE] = read_score,
        [QUESTION_NOUL] = read_noul,
    };

    if (!reader_expect_object(r, at, json) || !read_type(r, at, json, q))
        return false;
    at = place_tag(at, question_type_names[q->type]);
    return reader_optional_content(r, place_key(at, STR("instructions")),
                                   json_object_get(json, "instructions"), &q->instructions) &&
           read_criteria[q->type](r, place_key(at, STR("criteria")),
                                  json_object_get(json, "criteria"), q) &&
           read_settings(r, place_key(at, STR("x_umpire")), json_object_get(json, "x_umpire"), q);
}

bool reader_questions(struct reader *r, const json_t *json, struct request *out)
{
    struct place at = place_key((struct place){0}, STR("questions"));
    struct str id;
    json_t *value;

    if (!reader_expect_object(r, at, json))
        return false;
    if (json_object_size(json) == 0)
        return reader_reject_field(r, at, "too_short", "There should be at least 1 question");

    struct question *q = arena_alloc(r->arena, json_object_size(json), sizeof *q, r->err);
    if (!q)
        return false;
    out->questions = q;
    out->question_count = json_object_size(json);
    json_object_keylen_foreach ((json_t *)json, id.data, id.length, value) {
        if (id.length == 0)
            return reader_reject_text(r, at, "Question key cannot be empty.");
        q->id = id;
        if (!read_question(r, place_key(at, id), value, q++))
            return false;
    }
    return true;
}
