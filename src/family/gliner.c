/* GLiNER2's classifier, on DeBERTa or ModernBERT. A question is a task, as SchemaTransformer in
 * the gliner2 package writes it, and an option's logit is read at its [L]:
 *
 *     ( [P] answer: INSTRUCTIONS [DESCRIPTION] NAME: TEXT ( [L] NAME [L] NAME ) ) [SEP_TEXT] STATE
 *
 * With `joint`, tasks are named by their ids and share a sequence, with [SEP_STRUCT] between them.
 * The features are the mean over the state of the values that the last layer attends to. */
#include "base/numbers.h"
#include "family/config_file.h"
#include "family/gliner_words.h"
#include "family/markers.h"
#include "family/sequences.h"
#include "net/scorer.h"
#include "text/lower_case.h"

#include <stdio.h>

enum { DEFAULT_LONGEST_PATH = 1536, DEFAULT_MOST_OPTIONS = 80 };

enum marker { MARK_TASK, MARK_LABEL, MARK_DESCRIPTION, MARK_NEXT_TASK, MARK_TEXT, MARKERS };

static const char *const marker_names[MARKERS] = {"[P]", "[L]", "[DESCRIPTION]", "[SEP_STRUCT]",
                                                  "[SEP_TEXT]"};

struct gliner {
    struct encoder encoder;
    struct parameters head;
    struct scorer classifier;
    int32_t markers[MARKERS];
    double temperature;
    bool joint;
};

/* The tasks that share a sequence, each followed by its separator. */
struct schema {
    struct token_run *parts;
    size_t part_count;
    size_t length, mark_count;
};

struct gliner_prompt {
    struct schema *schema;
    size_t first_mark;
};

static bool ends_sentence(struct str text)
{
    return str_ends_with(text, STR(".")) || str_ends_with(text, STR("!")) ||
           str_ends_with(text, STR("?"));
}

static bool gliner_encode(const struct model *model, const struct content *state, size_t limit,
                          struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer sentence = {0}, lowered = {0};
    struct gliner_words words = {state->text};
    struct str word;

    if (!ends_sentence(state->text)) { /* before the split: a link takes the stop in */
        buffer_add(&sentence, state->text);
        buffer_add_char(&sentence, '.');
        words.text = buffer_str(&sentence);
    }
    if (!buffer_check(&sentence, err))
        return false;
    while (out->count <= limit && (word = gliner_next_word(&words)).length > 0) {
        buffer_clear(&lowered);
        lower_case(word, &lowered);
        if (!buffer_check(&lowered, err) ||
            !tokenizer_encode(model->tokenizer, buffer_str(&lowered), limit, out, err))
            return false;
    }
    return true;
}

/* A noul's labels are "yes", then "no". */
static struct question_option label_of(const struct question *question, size_t index)
{
    if (question->type != QUESTION_NOUL)
        return question->options[index];
    return index == 0
               ? (struct question_option){STR("yes"), question->options[NOUL_YES].description}
               : (struct question_option){STR("no"), question->options[NOUL_NO].description};
}

/* Upstream writes this as one string, which its tokenizer splits at the markers. Tokenizing the
 * parts between them gives the same ids, and leaves a marker that a user spells as text. */
static void write_heading(struct token_writer *s, const struct gliner *gliner,
                          const struct question *question)
{
    struct str parts[] = {STR(""), gliner->joint ? question->id : STR("answer"), STR(": "),
                          sequences_instructions(question), STR(" ")};

    for (size_t i = 0; i < question->option_count; i++) {
        struct question_option label = label_of(question, i);

        if (label.description.text.length == 0)
            continue;
        token_writer_joined(s, parts, COUNT_OF(parts));
        token_writer_token(s, gliner->markers[MARK_DESCRIPTION]);
        parts[0] = STR(" ");
        parts[1] = label.name;
        parts[3] = label.description.text;
    }
    token_writer_joined(s, parts, COUNT_OF(parts) - 1);
}

static bool write_task(const struct model *model, const struct question *question,
                       struct token_run *task, struct arena *arena, struct error *err)
{
    const struct gliner *gliner = model->self;
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, model->traits.longest_path, err);

    token_writer_text(&s, STR("("));
    token_writer_token(&s, gliner->markers[MARK_TASK]);
    write_heading(&s, gliner, question);
    token_writer_text(&s, STR("("));
    for (size_t i = 0; i < question->option_count; i++) {
        token_writer_mark(&s);
        token_writer_token(&s, gliner->markers[MARK_LABEL]);
        token_writer_text(&s, label_of(question, i).name);
    }
    token_writer_text(&s, STR(")"));
    token_writer_text(&s, STR(")"));
    return token_writer_end(&s, task, arena);
}

/* More tokens of tasks than this would leave the state only slivers. */
static size_t schema_budget(const struct model *model)
{
    return model->traits.longest_path / 4 * 3;
}

static void schema_add(struct schema *schema, const struct gliner *gliner, struct token_run task)
{
    if (schema->part_count > 0)
        schema->parts[schema->part_count - 1] = token_run_of(&gliner->markers[MARK_NEXT_TASK], 1);
    schema->parts[schema->part_count++] = task;
    schema->parts[schema->part_count++] = token_run_of(&gliner->markers[MARK_TEXT], 1);
    schema->length += task.count + 1;
    schema->mark_count += task.mark_count;
}

/* Gives each query its place in a schema. Joint tasks share one until its budget is spent. */
static bool write_schemas(const struct model *model, struct query *queries, size_t count,
                          struct arena *arena, struct error *err)
{
    const struct gliner *gliner = model->self;
    struct gliner_prompt *prompts = arena_alloc(arena, count, sizeof *prompts, err);
    struct schema *schemas = arena_alloc(arena, count, sizeof *schemas, err), *schema = NULL;
    struct token_run *parts = arena_alloc(arena, 2 * count, sizeof *parts, err);

    if (!prompts || !schemas || !parts)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct token_run task;

        if (!write_task(model, queries[i].question, &task, arena, err))
            return false;
        if (!schema || !gliner->joint || schema->length + task.count >= schema_budget(model)) {
            schema = &schemas[i];
            schema->parts = &parts[2 * i];
        }
        prompts[i] = (struct gliner_prompt){schema, .first_mark = schema->mark_count};
        queries[i].prompt = &prompts[i];
        schema_add(schema, gliner, task);
    }
    return true;
}

static bool gliner_room(const struct model *model, struct query *queries, size_t count,
                        struct arena *arena, struct error *err)
{
    if (!write_schemas(model, queries, count, arena, err))
        return false;
    for (struct query *query = queries; query < queries + count; query++) {
        const struct gliner_prompt *prompt = query->prompt;

        query_fit(query, prompt->schema->length, model->traits.longest_path);
        if (prompt->schema->length > schema_budget(model) && markers_suit_rounds(query->question))
            query->room = 0;
    }
    return true;
}

static struct sequence *add_sequence(const struct model *model, const struct schema *schema,
                                     struct window window, struct plan *plan, struct arena *arena,
                                     struct error *err)
{
    struct token_run *parts = arena_alloc(arena, schema->part_count + 1, sizeof *parts, err);

    if (!parts)
        return NULL;
    memcpy(parts, schema->parts, schema->part_count * sizeof *parts);
    parts[schema->part_count] = token_run_of(window.ids, window.count);
    return plan_add(plan, parts, schema->part_count + 1,
                    model->traits.feature_count + schema->mark_count, arena, err);
}

/* The plan's detail is each query's sequence. */
static bool gliner_plan(const struct model *model, struct window window, struct plan *plan,
                        struct arena *arena, struct error *err)
{
    struct sequence **of_query = arena_alloc(arena, plan->query_count, sizeof *of_query, err);
    struct sequence *sequence = NULL;

    if (!of_query || !plan_reserve(plan, plan->query_count, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        const struct gliner_prompt *prompt = plan->queries[i]->prompt;
        bool is_new = !sequence || sequence->detail != prompt->schema;

        if (is_new)
            sequence = add_sequence(model, prompt->schema, window, plan, arena, err);
        if (!sequence)
            return false;
        sequence->detail = prompt->schema;
        sequence->query = is_new ? plan->queries[i] : NULL;
        of_query[i] = sequence;
    }
    plan->detail = (void *)of_query;
    return true;
}

static void gliner_run(const struct model *model, const struct batch *batch,
                       const struct sequence *const *sequences)
{
    const struct gliner *gliner = model->self;
    struct pass *p = model->pass;
    struct activations a =
        encoder_forward(p, &gliner->encoder, (struct encoder_input){batch, MARKED_ROWS});

    for (size_t i = 0; i < batch->span_count; i++) {
        const struct schema *schema = sequences[i]->detail;
        const struct span *span = &batch->spans[i];
        size_t from = schema->length - 1; /* [SEP_TEXT], so that there is always a row */

        ops_mean_rows(p, sequences[i]->output,
                      mat_rows(activations_values(&a), span->first + from, span->length - from));
    }
    markers_store_logits(model, batch, sequences, scorer_forward(p, &gliner->classifier, &a));
}

static void gliner_read(const struct model *model, const struct plan *plan, size_t query,
                        struct reading *out)
{
    const struct question *question = plan->queries[query]->question;
    const struct gliner_prompt *prompt = plan->queries[query]->prompt;
    struct sequence *const *of_query = (struct sequence **)plan->detail;

    markers_read(model, of_query[query], prompt->first_mark, question->option_count, out);
    sequences_undo_yes_first(question, out->logits);
}

static double gliner_temperature(const struct model *model, const struct question *question)
{
    const struct gliner *gliner = model->self;

    (void)question;
    return gliner->temperature;
}

static bool load_encoder(struct model *model, const char *path, struct error *err)
{
    static const char *const backbones[] = {"deberta-v2", "modernbert", NULL};
    struct gliner *gliner = model->self;
    CLEANUP(config_file)
    struct config_file config =
        config_file_read(path, "encoder_config/config.json", FILE_REQUIRED, err);
    bool modern = field_choice_or(&config.fields, "model_type", backbones, 0) == 1;

    return encoder_load(&gliner->encoder, modern ? &encoder_modernbert : &encoder_deberta,
                        "encoder.", &config.fields, model->loader, &model->limits);
}

static bool load_classifier(struct model *model, const struct model_files *files, struct error *err)
{
    static const char *const architectures[] = {"span", "boundary", NULL};
    struct gliner *gliner = model->self;
    size_t width = gliner->encoder.shape.width;
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);
    bool boundary = field_choice_or(&config, "architecture", architectures, 0) == 1;
    bool has_dropout = checkpoint_find(files->checkpoint, "classifier.3.weight");

    config.object = boundary ? field_object(&config, "boundary_head") : NULL;
    gliner->temperature = field_number_or(&config, "classification_temperature", 1e-3, 1e3, 1);
    gliner->head = (struct parameters){model->loader, ""};
    scorer_load(&gliner->classifier, &gliner->head,
                (struct scorer_spec){.hidden = "classifier.0",
                                     .logit = has_dropout ? "classifier.3" : "classifier.2",
                                     .width = width,
                                     .inner = 2 * width,
                                     .activation = ACT_RELU});
    return config.ok && loader_check(model->loader, err);
}

static bool load_tokenizer(struct model *model, const char *path, struct error *err)
{
    struct gliner *gliner = model->self;

    model->tokenizer = tokenizer_load(path, err);
    if (!model->tokenizer)
        return false;
    for (size_t i = 0; i < MARKERS; i++) {
        gliner->markers[i] = tokenizer_find(model->tokenizer, str_of(marker_names[i]));
        if (gliner->markers[i] < 0)
            return fail(err, ERR_MODEL, "%s: tokenizer.json lacks %s", path, marker_names[i]);
    }
    return sequences_check_vocabulary(model->tokenizer, gliner->encoder.shape.vocabulary, err);
}

static bool read_settings(struct model *model, const json_t *object, struct error *err)
{
    struct gliner *gliner = model->self;
    struct traits *traits = &model->traits;
    struct fields settings = fields_of(object, "GLiNER's settings", ERR_INPUT, err);
    size_t most = gliner->encoder.longest;

    fields_allow(&settings, (const char *const[]){"joint", "max_tokens", "max_options", NULL});
    gliner->joint = traits->joins_questions = field_bool_or(&settings, "joint", false);
    traits->feature_count = gliner->encoder.shape.width;
    traits->longest_path =
        field_size_or(&settings, "max_tokens", 32, most, min_size(DEFAULT_LONGEST_PATH, most));
    traits->max_options =
        field_size_or(&settings, "max_options", MAX_LEVELS, MAX_OPTIONS, DEFAULT_MOST_OPTIONS);
    snprintf(traits->variant, sizeof traits->variant, "max_tokens=%zu max_options=%zu%s",
             traits->longest_path, traits->max_options, gliner->joint ? " joint" : "");
    return settings.ok;
}

static bool gliner_load(struct model *model, const struct model_files *files, struct error *err)
{
    model->self = loader_alloc(model->loader, 1, sizeof(struct gliner));
    return loader_check(model->loader, err) && load_encoder(model, files->path, err) &&
           load_classifier(model, files, err) && read_settings(model, files->settings, err) &&
           load_tokenizer(model, files->path, err);
}

static bool gliner_warm(struct model *model, struct error *err)
{
    const struct gliner *gliner = model->self;

    (void)err;
    encoder_warm(model->pass, &gliner->encoder, model->limits.tokens);
    return true;
}

static bool gliner_recognises(const struct model_files *files)
{
    return str_is(json_str(json_object_get(files->config, "model_type")), "extractor");
}

const struct family family_gliner = {
    .name = "gliner",
    .recognises = gliner_recognises,
    .load = gliner_load,
    .warm = gliner_warm,
    .encode = gliner_encode,
    .room = gliner_room,
    .plan = gliner_plan,
    .run = gliner_run,
    .read = gliner_read,
    .temperature = gliner_temperature,
};
