/* KnowLine, as the knowline_server.py beside its weights runs it; that file is only looked for. The
 * state is a turn that all questions share. Releases with a knowline_layout.py then read the
 * question, the state again and the question again. A code's row is that of its token in the
 * language model's output matrix. */
#include "family/config_file.h"
#include "family/decision_model.h"
#include "family/knowline_text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SERVER_FILE "knowline_server.py"
#define LAYOUT_FILE "knowline_layout.py"
#define TEMPERATURES_FILE "temperatures.json"

enum { LETTERS = 26 };

static void add_option(struct turns *t, size_t index)
{
    const struct question_option *option = &t->question->options[index];

    if (t->question->type == QUESTION_NOUL) {
        turns_add(t, index == NOUL_YES ? "before_true" : "before_false");
        if (!decision_is_given(&option->description))
            turns_add(t, index == NOUL_YES ? "yes" : "no");
    } else {
        buffer_add(&t->text, option->name);
        buffer_add(&t->text, decision_is_given(&option->description) ? STR(": ") : STR(""));
    }
    knowline_write_content(&t->text, &option->description);
}

static void write_state(struct turns *t)
{
    buffer_add(&t->text, t->state);
    turns_end(t, "user");
}

static void write_question(struct turns *t)
{
    const struct question *question = t->question;

    turns_add(t, "before_instructions");
    if (decision_is_given(&question->instructions))
        knowline_write_content(&t->text, &question->instructions);
    else
        turns_add(t, "instructions");
    turns_add(t, "before_options");
    for (size_t i = 0; i < question->option_count; i++) {
        buffer_printf(&t->text, "\n%s. ", t->model->codes[i]);
        add_option(t, sequences_yes_first(question, i));
    }
    turns_end(t, "user");
}

static void write_question_twice(struct turns *t)
{
    write_question(t);
    turns_add(t, "read_again");
    write_state(t);
    write_question(t);
}

static const struct decision_layout once = {write_state, write_question, .state_copies = 1,
                                            .lists_yes_first = true};
static const struct decision_layout twice = {write_state, write_question_twice, .state_copies = 2,
                                             .lists_yes_first = true};

static bool knowline_encode(const struct model *model, const struct content *state, size_t limit,
                            struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    knowline_write_content(&text, state);
    return buffer_check(&text, err) &&
           tokenizer_encode(model->tokenizer, buffer_str(&text), limit, out, err);
}

/* Only a few of its rows are read, so it is never prepared for products. */
static struct row_source output_matrix(const struct decoder *net, struct loader *l)
{
    struct row_source matrix = net->embeddings;

    loader_scope(l, "%s", "");
    if (net->config.untied || loader_find(l, "lm_head.weight"))
        loader_table(l, &matrix, "lm_head.weight", net->vocabulary, net->config.width);
    return matrix;
}

/* Those of A to Z, then AA to ZZ, that are one token after a space. */
static bool find_codes(struct model *model, const char *folder, struct error *err)
{
    struct decision_model *self = model->self;
    struct row_source matrix = output_matrix(&self->net, model->loader);
    CLEANUP(tokens) struct tokens tokens = {0};
    size_t found = 0;

    if (!loader_check(model->loader, err))
        return false;
    for (int i = 0; i < LETTERS + LETTERS * LETTERS && found < MAX_OPTIONS; i++) {
        char spaced[4] = " ", *letter = spaced + 1;

        if (i >= LETTERS)
            *letter++ = (char)('A' + i / LETTERS - 1);
        *letter = (char)('A' + i % LETTERS);
        tokens.count = 0;
        if (!tokenizer_encode(model->tokenizer, str_of(spaced), SIZE_MAX, &tokens, err))
            return false;
        if (tokens.count != 1)
            continue;
        memcpy(self->codes[found], spaced + 1, sizeof spaced - 1);
        matrix.decode(matrix.context, (size_t)tokens.ids[0],
                      self->code_rows + found++ * self->net.config.width);
    }
    if (found < MAX_OPTIONS)
        return fail(err, ERR_MODEL, "%s: its tokenizer spells %zu options' codes, not %d", folder,
                    found, MAX_OPTIONS);
    return true;
}

/* A temperature is folded into the final norm, and this file takes it out again for some types. */
static bool read_temperatures(struct decision_model *self, const char *folder, struct error *err)
{
    CLEANUP(config_file)
    struct config_file file = config_file_read(folder, TEMPERATURES_FILE, FILE_OPTIONAL, err);

    for (size_t type = 0; type < QUESTION_TYPES; type++)
        self->temperatures[type] =
            field_number_or(&file.fields, question_type_names[type], 1e-3, 1e3, 1);
    return file.fields.ok;
}

static bool has_its_code(const char *folder)
{
    return config_file_exists(folder, SERVER_FILE) || config_file_exists(folder, LAYOUT_FILE);
}

static bool knowline_load(struct model *model, const struct model_files *files, struct error *err)
{
    struct fields settings = fields_of(files->settings, "KnowLine's settings", ERR_INPUT, err);
    CLEANUP(buffer) struct buffer layout = {0};

    if (!has_its_code(files->path))
        return fail(err, ERR_MODEL,
                    "%s: its name or its " TEMPERATURES_FILE " shows a decision model, not a chat "
                    "model. If it is KnowLine, copy " SERVER_FILE " from its repository, with "
                    "any " LAYOUT_FILE " and " TEMPERATURES_FILE,
                    files->path);
    if (!config_file_read_text(files->path, LAYOUT_FILE, &layout, err))
        return false;

    bool read_twice = field_bool_or(&settings, "read_twice", layout.length > 0);

    fields_allow(&settings, (const char *const[]){"read_twice", "max_tokens", "max_options", NULL});
    if (!settings.ok || !decision_model_load(model, files, &settings, err))
        return false;

    struct decision_model *self = model->self;
    char *variant = model->traits.variant;

    self->layout = read_twice ? &twice : &once;
    snprintf(variant + strlen(variant), sizeof model->traits.variant - strlen(variant), "%s",
             read_twice ? " read_twice" : "");
    return read_temperatures(self, files->path, err) && find_codes(model, files->path, err);
}

/* By its own folder, or its repository's in the hub's cache. */
static bool is_named_knowline(const char *path)
{
    char whole[PATH_MAX];

    return realpath(path, whole) &&
           (strcasestr(strrchr(whole, '/'), "knowline") || strcasestr(whole, "--knowline"));
}

/* Its config is Qwen3.5's own, so a copy without the code would pass for that chat model. */
static bool knowline_recognises(const struct model_files *files)
{
    return has_its_code(files->path) ||
           (decision_model_is_qwen3_5(files) &&
            (is_named_knowline(files->path) || config_file_exists(files->path, TEMPERATURES_FILE)));
}

const struct family family_knowline = {
    .name = "knowline",
    .recognises = knowline_recognises,
    .load = knowline_load,
    .encode = knowline_encode,
    .room = decision_model_room,
    .plan = decision_model_plan,
    .run = decision_model_run,
    .read = decision_model_read,
    .temperature = decision_model_temperature,
};
