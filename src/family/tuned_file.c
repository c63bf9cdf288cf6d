#include "family/tuned_file.h"

#include "api/answer.h"
#include "base/mem.h"
#include "family/config_file.h"

static const char *const poolings[] = {[POOLING_MEAN] = "mean", [POOLING_CLS] = "cls", NULL};
static const char *const json_forms[] = {"json", "lines", NULL};

bool tuned_is_folder(const char *path)
{
    return config_file_exists(path, TUNED_FILE);
}

static bool read_question(size_t *outputs, const json_t *question, const char *path,
                          struct error *err)
{
    struct fields f = fields_of(question, path, ERR_MODEL, err);
    const json_t *options = field_array(&f, "options");

    field_string(&f, "id");
    field_string(&f, "type");
    field_choice_or(&f, "type", question_type_names, 0);
    if (json_array_size(options) < 1 || json_array_size(options) > MAX_OPTIONS)
        field_reject(&f, "options", "must have 1 to %d options", MAX_OPTIONS);
    for (size_t k = 0; k < json_array_size(options); k++)
        if (!json_is_string(json_object_get(json_array_get(options, k), "name")))
            field_reject(&f, "options", "must each have a name");
    *outputs += json_array_size(options);
    return f.ok;
}

bool tuned_file_take(struct tuned_file *out, json_t *json, const char *name, struct error *err)
{
    struct fields fields = fields_of(json, name, ERR_MODEL, err), *f = &fields;

    *out = (struct tuned_file){.root = json_incref(json)};
    if (strcmp(field_string(f, "format"), TUNED_FORMAT) != 0)
        field_reject(f, "format", "must be \"" TUNED_FORMAT "\"");

    size_t version = field_size(f, "version", 1, 1 << 20);
    if (version > TUNED_VERSION)
        field_reject(f, "version", "is %zu, and this umpire reads up to %d; upgrade umpire",
                     version, TUNED_VERSION);
    fields_allow(f, (const char *const[]){"format", "version", "notes", "pooling", "max_tokens",
                                          "prefix", "hypothesis", "lower_case", "json_as",
                                          "languages", "questions", NULL});
    out->reading.pooling = (enum pooling)field_choice_or(f, "pooling", poolings, POOLING_MEAN);
    out->reading.max_tokens = field_size(f, "max_tokens", 32, 1 << 20);
    out->reading.prefix = str_of(field_string_or(f, "prefix", ""));
    out->reading.hypothesis = str_of(field_string_or(f, "hypothesis", ""));
    out->reading.lower_case = field_bool_or(f, "lower_case", false);
    out->reading.json_as_lines = field_choice_or(f, "json_as", json_forms, 0) == 1;
    out->languages = field_array(f, "languages");
    for (size_t i = 0; i < json_array_size(out->languages); i++)
        if (!json_is_string(json_array_get(out->languages, i)))
            field_reject(f, "languages", "must be a list of codes such as \"en\"");
    out->questions = field_array(f, "questions");
    if (json_array_size(out->questions) == 0)
        field_reject(f, "questions", "must list at least one question");
    for (size_t i = 0; f->ok && i < json_array_size(out->questions); i++)
        f->ok = read_question(&out->outputs, json_array_get(out->questions, i), name, err);
    return f->ok;
}

bool tuned_file_read(struct tuned_file *out, const char *folder, struct error *err)
{
    CLEANUP(config_file)
    struct config_file file = config_file_read(folder, TUNED_FILE, FILE_REQUIRED, err);

    return file.fields.ok && tuned_file_take(out, file.json, file.path, err);
}

void tuned_file_cleanup(struct tuned_file *file)
{
    json_decref(file->root);
}

static json_t *question_json(const struct question *question)
{
    CLEANUP(json) json_t *options = json_array();

    for (size_t k = 0; k < question->option_count; k++) {
        const struct question_option *option = &question->options[k];

        if (json_array_append_new(options, json_pack("{ss%sO*}", "name", option->name.data,
                                                     option->name.length, "description",
                                                     option->description.json)) != 0)
            return NULL;
    }
    return json_pack("{ss%sssO*sO}", "id", question->id.data, question->id.length, "type",
                     question_type_names[question->type], "instructions",
                     question->instructions.json, "options", options);
}

char *tuned_file_text(const struct tuned_reading *reading, const json_t *languages,
                      const struct question *questions, size_t question_count, const json_t *notes,
                      struct error *err)
{
    CLEANUP(json) json_t *list = json_array();
    bool has_hypothesis = reading->hypothesis.length > 0; /* all that version 2 adds */

    for (size_t i = 0; i < question_count; i++)
        if (json_array_append_new(list, question_json(&questions[i])) != 0)
            return fail(err, ERR_MEMORY, "out of memory");

    CLEANUP(json)
    json_t *root = json_pack(
        "{sssisOsssiss%ss*sbsssO?sO}", "format", TUNED_FORMAT, "version", has_hypothesis ? 2 : 1,
        "notes", notes, "pooling", poolings[reading->pooling], "max_tokens",
        (int)reading->max_tokens, "prefix", reading->prefix.length ? reading->prefix.data : "",
        reading->prefix.length, "hypothesis", has_hypothesis ? reading->hypothesis.data : NULL,
        "lower_case", reading->lower_case, "json_as", json_forms[reading->json_as_lines],
        "languages", languages, "questions", list);
    char *text = root ? json_dumps(root, JSON_INDENT(2)) : NULL;

    return text ? text : fail(err, ERR_MEMORY, "out of memory");
}

static bool contents_match(const json_t *taught, const struct content *asked)
{
    bool is_empty = !taught || (json_is_string(taught) && json_string_length(taught) == 0);

    return is_empty ? asked->text.length == 0 : json_equal(taught, asked->json);
}

/* Looks from `likely` on, since options mostly keep their order. */
static bool find_option(const json_t *options, const struct question_option *wanted, size_t likely,
                        size_t *found)
{
    for (size_t step = 0; step < json_array_size(options); step++) {
        *found = (likely + step) % json_array_size(options);

        const json_t *option = json_array_get(options, *found);
        if (str_equal(json_str(json_object_get(option, "name")), wanted->name))
            return contents_match(json_object_get(option, "description"), &wanted->description);
    }
    return false;
}

/* NULL if the question is the taught one, with `left_out` options or fewer; else what differs. */
static const char *compare(const json_t *taught, const struct question *question, size_t left_out,
                           size_t *order)
{
    const json_t *options = json_object_get(taught, "options");

    if (!str_is(json_str(json_object_get(taught, "type")), question_type_names[question->type]))
        return "another type";
    if (!contents_match(json_object_get(taught, "instructions"), &question->instructions))
        return "other instructions";
    for (size_t k = 0; k < question->option_count; k++)
        if (!find_option(options, &question->options[k], k, &order[k]))
            return "other options or descriptions";
    return question->option_count + left_out < json_array_size(options) ? "more options" : NULL;
}

static bool find_taught(const struct tuned_file *file, const struct question *question,
                        size_t left_out, size_t *outputs)
{
    for (size_t i = 0, first = 0; i < json_array_size(file->questions); i++) {
        const json_t *taught = json_array_get(file->questions, i);

        if (!compare(taught, question, left_out, outputs)) {
            for (size_t k = 0; k < question->option_count; k++)
                outputs[k] += first;
            return true;
        }
        first += json_array_size(json_object_get(taught, "options"));
    }
    return false;
}

bool tuned_file_match(const struct tuned_file *file, const struct question *question,
                      size_t *outputs, struct error *err)
{
    CLEANUP(buffer) struct buffer known = {0};

    if (find_taught(file, question, 0, outputs) ||
        (question->type == QUESTION_CHOICE && find_taught(file, question, MAX_OPTIONS, outputs)))
        return true;
    for (size_t i = 0; i < json_array_size(file->questions); i++) {
        const json_t *taught = json_array_get(file->questions, i);
        struct str id = json_str(json_object_get(taught, "id"));

        if (str_equal(id, question->id))
            return fail(err, ERR_REQUEST,
                        "question \"%.*s\": this tuned model was taught it with %s; word it as in "
                        "the model's " TUNED_FILE ", or tune again",
                        STR_BRIEF(id), compare(taught, question, 0, outputs));
        buffer_printf(&known, "%s%.*s", i > 0 ? ", " : "", STR_BRIEF(id));
    }
    return buffer_check(&known, err) &&
           fail(err, ERR_REQUEST,
                "question \"%.*s\": this tuned model was not taught it; it answers only %s",
                STR_BRIEF(question->id), known.data);
}
