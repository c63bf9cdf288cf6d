/* d3, the decision models of vLLM's Semantic Router, as its decision3 family runs them. The whole
 * prompt is one sequence, since full-attention layers let the state see the question. The codes
 * are in decision_config.json, and their rows in readout.safetensors. */
#include "family/config_file.h"
#include "family/decision_model.h"
#include "weights/safetensors.h"

#define CONFIG_FILE "decision_config.json"
#define READOUT_FILE "readout.safetensors"
#define FORMAT "d3-code-readout-v1"

/* As Python's `content or default`. */
static void add_or(struct turns *t, const struct content *content, const char *key)
{
    bool is_container = json_is_object(content->json) || json_is_array(content->json);

    if (is_container ? json_object_size(content->json) + json_array_size(content->json) > 0
                     : content->text.length > 0)
        buffer_add(&t->text, content->text);
    else
        turns_add(t, key);
}

static void add_option(struct turns *t, size_t index)
{
    const struct question_option *option = &t->question->options[index];

    if (t->question->type == QUESTION_NOUL) {
        add_or(t, &option->description, index == NOUL_YES ? "yes" : "no");
        return;
    }
    if (t->question->type == QUESTION_CHOICE) {
        buffer_add(&t->text, option->name);
        buffer_add(&t->text, decision_is_given(&option->description) ? STR(": ") : STR(""));
    }
    buffer_add(&t->text, option->description.text);
}

static void write_question(struct turns *t)
{
    turns_add(t, "system");
    turns_end(t, "system");

    turns_add(t, "before_state");
    add_or(t, &(struct content){.text = t->state}, "no_state");
    turns_add(t, "before_instructions");
    add_or(t, &t->question->instructions, "instructions");
    turns_add(t, "before_options");
    for (size_t i = 0; i < t->question->option_count; i++) {
        buffer_printf(&t->text, "\n%s: ", t->model->codes[i]);
        add_option(t, i);
    }
    turns_add(t, "after_options");
    turns_end(t, "user");
}

static const struct decision_layout layout = {.write_question = write_question, .state_copies = 1};

/* Other decision models have a file of this name too, and prompts of their own. */
static bool refuse_other_formats(struct fields *config, const char *path)
{
    static const char *const prompts[] = {"d3", NULL}, *const poolings[] = {"last", NULL};
    static const char *const later_keys[] = {"prompt_layout", "temperature_by_questions"};
    struct str format = json_str(field_get(config, "format_id"));

    if (!str_is(format, FORMAT))
        return fail(config->err, ERR_MODEL,
                    "%s: its " CONFIG_FILE " makes it a decision model with a prompt of its own, "
                    "and of those umpire runs only d3 (\"format_id\": \"" FORMAT "\")",
                    path);
    field_size(config, "format_version", 1, 1);
    field_choice_or(config, "prompt", prompts, 0);
    field_choice_or(config, "pooling", poolings, 0);
    for (size_t i = 0; i < COUNT_OF(later_keys); i++)
        if (field_get(config, later_keys[i]))
            field_reject(config, later_keys[i], "is not supported");
    return config->ok;
}

static bool read_codes(struct decision_model *self, struct fields *config)
{
    const json_t *codes = field_array(config, "codes");

    for (size_t i = 0; i < MAX_OPTIONS && config->ok; i++) {
        struct str code = json_str(json_array_get(codes, i));

        if (code.length > 0 && code.length < sizeof self->codes[i])
            memcpy(self->codes[i], code.data, code.length);
        else
            field_reject(config, "codes", "must list %d short strings", MAX_OPTIONS);
    }
    return config->ok;
}

/* It is small, and no part of the checkpoint, so it is read like a config. */
static bool read_readout(struct decision_model *self, const char *folder, struct error *err)
{
    CLEANUP(buffer) struct buffer bytes = {0};
    CLEANUP(arena) struct arena arena = {0};
    struct tensor_list list = {0};
    size_t width = self->net.config.width;

    if (!config_file_read_text(folder, READOUT_FILE, &bytes, err))
        return false;
    if (bytes.length > 0 &&
        !safetensors_parse(buffer_str(&bytes), READOUT_FILE, &list, &arena, err))
        return fail_within(err, "%s", folder);

    const struct tensor *w = list.items;

    if (list.count != 1 || w->type == TENSOR_OTHER || w->rank != 2 || w->shape[0] != MAX_OPTIONS ||
        w->shape[1] != width)
        return fail(err, ERR_MODEL, "%s needs a " READOUT_FILE " of one tensor, %d x %zu floats",
                    folder, MAX_OPTIONS, width);
    tensor_decode(w, 0, w->count, self->code_rows);
    return true;
}

static bool d3_load(struct model *model, const struct model_files *files, struct error *err)
{
    static const char *const modes[] = {"causal", "noncausal_full_attention", NULL};
    CLEANUP(config_file)
    struct config_file file = config_file_read(files->path, CONFIG_FILE, FILE_REQUIRED, err);
    struct fields *config = &file.fields;
    struct fields settings = fields_of(files->settings, "d3's settings", ERR_INPUT, err);

    if (!config->ok || !refuse_other_formats(config, files->path))
        return false;

    bool bidirectional = field_choice_or(config, "attention_mode", modes, 0) == 1;
    double temperature = field_number_or(config, "temperature", 1e-3, 1e3, 1);

    if (!config->ok)
        return false;
    fields_allow(&settings, (const char *const[]){"max_tokens", "max_options", NULL});
    if (!settings.ok || !decision_model_load(model, files, &settings, err))
        return false;

    struct decision_model *self = model->self;

    self->layout = &layout;
    self->net.config.bidirectional = bidirectional;
    for (size_t type = 0; type < QUESTION_TYPES; type++)
        self->temperatures[type] = temperature;
    return read_codes(self, config) && read_readout(self, files->path, err);
}

static bool d3_recognises(const struct model_files *files)
{
    return config_file_exists(files->path, CONFIG_FILE);
}

const struct family family_d3 = {
    .name = "d3",
    .recognises = d3_recognises,
    .load = d3_load,
    .encode = sequences_encode_text,
    .room = decision_model_room,
    .plan = decision_model_plan,
    .run = decision_model_run,
    .read = decision_model_read,
    .temperature = decision_model_temperature,
};
