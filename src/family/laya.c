/* Laya: ModernBERT under a decision head. Each question is a sequence of its own, as
 * build_sequence() in the laya package writes it, except that nothing is clipped:
 *
 *     [CLS] choice question: INSTRUCTIONS [SEP] [MASK] OPTION [MASK] OPTION [SEP] STATE [SEP]
 *
 * An option's logit is read at its [MASK]. The features are the encoder's mean over the state. */
#include "base/buffer.h"
#include "base/numbers.h"
#include "family/config_file.h"
#include "family/markers.h"
#include "family/sequences.h"
#include "net/laya_head.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_OPTIONS = 20,       /* its authors find that quality drops past this */
    INSTRUCTIONS_SHARE = 16, /* of head_max_len, which upstream keeps from the options */
    SIZE_BUCKETS = 4,
};

struct laya {
    struct encoder encoder;
    struct laya_head head;
    int32_t cls, sep, mask;
    char mask_text[64];
    size_t option_budget; /* the tokens that a question's options had in training */
    double temperatures[LAYA_QUESTION_TYPES][SIZE_BUCKETS];
};

struct laya_prompt {
    struct token_run head; /* all that comes before the state */
    enum question_type type;
};

/* As upstream, blanks out the spelling of the mask token. The result may live in `scratch`. */
static struct str without_masks(const struct laya *laya, struct str text, struct buffer *scratch)
{
    struct str mask = str_of(laya->mask_text);
    const char *found;

    buffer_clear(scratch);
    while (text.length > 0 && (found = memmem(text.data, text.length, mask.data, mask.length))) {
        size_t before = (size_t)(found - text.data);

        buffer_add(scratch, (struct str){text.data, before});
        buffer_add_char(scratch, ' ');
        text = (struct str){found + mask.length, text.length - before - mask.length};
    }
    if (scratch->length == 0)
        return text;
    buffer_add(scratch, text);
    return buffer_str(scratch);
}

static bool laya_encode(const struct model *model, const struct content *state, size_t limit,
                        struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer scratch = {0};
    struct str text = without_masks(model->self, state->text, &scratch);

    return buffer_check(&scratch, err) && tokenizer_encode(model->tokenizer, text, limit, out, err);
}

/* Writes `LEAD NAME: TEXT`, or `LEAD NAME` without a text. */
static void write_item(struct token_writer *s, const struct laya *laya, const char *lead,
                       struct str name, struct str text)
{
    CLEANUP(buffer) struct buffer name_scratch = {0}, text_scratch = {0};
    struct str parts[] = {str_of(lead), without_masks(laya, name, &name_scratch), STR(": "),
                          without_masks(laya, text, &text_scratch)};

    s->ok = s->ok && buffer_check(&name_scratch, s->err) && buffer_check(&text_scratch, s->err);
    token_writer_joined(s, parts, text.length > 0 ? 4 : 2);
}

static void write_marked_option(struct token_writer *s, const struct laya *laya,
                                const struct question *question, size_t index)
{
    static const char *const noul_defaults[] = {
        [NOUL_NO] = "no, the statement does not hold", [NOUL_YES] = "yes, the statement holds"};
    const struct question_option *option = &question->options[index];
    struct str text = option->description.text;

    if (question->type == QUESTION_NOUL && text.length == 0)
        text = str_of(noul_defaults[index]);
    token_writer_mark(s);
    token_writer_token(s, laya->mask);
    write_item(s, laya, question->type == QUESTION_SCORE ? " level " : " ", option->name, text);
}

static bool write_prompt(const struct model *model, const struct question *question,
                         struct laya_prompt *prompt, struct arena *arena, struct error *err)
{
    const struct laya *laya = model->self;
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, model->traits.longest_path, err);

    token_writer_token(&s, laya->cls);
    write_item(&s, laya, question_type_names[question->type], STR(" question"),
               sequences_instructions(question));
    token_writer_token(&s, laya->sep);
    for (size_t i = 0; i < question->option_count; i++)
        write_marked_option(&s, laya, question, i);
    token_writer_token(&s, laya->sep);
    prompt->type = question->type;
    return token_writer_end(&s, &prompt->head, arena);
}

/* Whether upstream would clip the options to make them fit together. */
static bool is_crowded(const struct laya *laya, const struct token_run *head)
{
    return head->count - 1 - head->marks[0] > laya->option_budget;
}

static bool laya_room(const struct model *model, struct query *queries, size_t count,
                      struct arena *arena, struct error *err)
{
    for (struct query *query = queries; query < queries + count; query++) {
        struct laya_prompt *prompt = arena_alloc(arena, 1, sizeof *prompt, err);

        if (!prompt || !write_prompt(model, query->question, prompt, arena, err))
            return false;
        query->prompt = prompt;
        query_fit(query, prompt->head.count + 1, model->traits.longest_path);
        if (is_crowded(model->self, &prompt->head) && markers_suit_rounds(query->question))
            query->room = 0;
    }
    return true;
}

/* A sequence's output is its features, then its logits. */
static bool laya_plan(const struct model *model, struct window window, struct plan *plan,
                      struct arena *arena, struct error *err)
{
    const struct laya *laya = model->self;

    if (!plan_reserve(plan, plan->query_count, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        const struct laya_prompt *prompt = plan->queries[i]->prompt;
        struct token_run parts[] = {prompt->head, token_run_of(window.ids, window.count),
                                    token_run_of(&laya->sep, 1)};
        size_t floats = model->traits.feature_count + prompt->head.mark_count;
        struct sequence *sequence = plan_add(plan, parts, COUNT_OF(parts), floats, arena, err);

        if (!sequence)
            return false;
        sequence->detail = prompt;
        plan_assign(plan, i, i);
    }
    return true;
}

static void laya_run(const struct model *model, const struct batch *batch,
                     const struct sequence *const *sequences)
{
    const struct laya *laya = model->self;
    struct pass *p = model->pass;
    struct activations a = encoder_forward(p, &laya->encoder, (struct encoder_input){batch});

    for (size_t i = 0; i < batch->span_count; i++) {
        const struct laya_prompt *prompt = sequences[i]->detail;
        struct mat x = mat_rows(a.x, batch->spans[i].first, batch->spans[i].length);

        ops_mean_rows(p, sequences[i]->output,
                      mat_rows(x, prompt->head.count, x.rows - prompt->head.count));
        ops_add(p, x, mat_rows(laya->head.type_embeddings, prompt->type, 1));
    }
    markers_store_logits(model, batch, sequences, laya_head_forward(p, &laya->head, a, batch));
}

static void laya_read(const struct model *model, const struct plan *plan, size_t query,
                      struct reading *out)
{
    const struct sequence *sequence = &plan->sequences[query];

    markers_read(model, sequence, 0, sequence->mark_count, out);
}

static const struct size_bucket {
    const char *name;
    size_t most_options;
} size_buckets[SIZE_BUCKETS] = {{"2", 2}, {"3-5", 5}, {"6-10", 10}, {"11+", SIZE_MAX}};

static double laya_temperature(const struct model *model, const struct question *question)
{
    const struct laya *laya = model->self;
    size_t bucket = 0;

    while (question->option_count > size_buckets[bucket].most_options)
        bucket++;
    return laya->temperatures[question->type][bucket];
}

/* Upstream clamps them too: the published one for 11 options or more is 0.1. */
static void read_temperatures(struct laya *laya, struct fields *agent)
{
    const json_t *by_type = field_array(agent, "temperature");
    const json_t *by_size = field_object(agent, "temperature_by_options");

    for (size_t type = 0; type < LAYA_QUESTION_TYPES; type++) {
        for (size_t bucket = 0; bucket < SIZE_BUCKETS; bucket++) {
            char key[32];

            snprintf(key, sizeof key, "%s:%s", question_type_names[type],
                     size_buckets[bucket].name);

            const json_t *sized = json_object_get(by_size, key);
            const json_t *value = sized ? sized : json_array_get(by_type, type);

            laya->temperatures[type][bucket] =
                json_is_number(value) ? fmin(fmax(json_number_value(value), 0.5), 5) : 1;
        }
    }
}

/* The encoder's config has ids for these too, but the multilingual one's are wrong. */
static const char *read_special(struct fields *config, const char *key,
                                const struct tokenizer *tokenizer, int32_t *id)
{
    const json_t *content = json_object_get(field_get(config, key), "content");
    const char *text =
        json_is_string(content) ? json_string_value(content) : field_string(config, key);

    *id = tokenizer_find(tokenizer, str_of(text));
    if (*id < 0 || !*text)
        field_reject(config, key, "is not in the vocabulary");
    return text;
}

static bool load_tokenizer(struct model *model, const char *path, struct error *err)
{
    struct laya *laya = model->self;
    CLEANUP(mem) char *folder = mem_printf(err, "%s/tokenizer", path);

    model->tokenizer = folder ? tokenizer_load(folder, err) : NULL;
    if (!model->tokenizer ||
        !sequences_check_vocabulary(model->tokenizer, laya->encoder.shape.vocabulary, err))
        return false;

    CLEANUP(config_file)
    struct config_file config =
        config_file_read(folder, "tokenizer_config.json", FILE_REQUIRED, err);

    read_special(&config.fields, "cls_token", model->tokenizer, &laya->cls);
    read_special(&config.fields, "sep_token", model->tokenizer, &laya->sep);

    const char *mask = read_special(&config.fields, "mask_token", model->tokenizer, &laya->mask);

    if (strlen(mask) >= sizeof laya->mask_text)
        field_reject(&config.fields, "mask_token", "is too long");
    snprintf(laya->mask_text, sizeof laya->mask_text, "%s", mask);
    return config.fields.ok;
}

static bool load_encoder(struct model *model, const char *path, struct error *err)
{
    struct laya *laya = model->self;
    CLEANUP(config_file)
    struct config_file config = config_file_read(path, "encoder/config.json", FILE_REQUIRED, err);

    field_choice_or(&config.fields, "model_type", (const char *const[]){"modernbert", NULL}, 0);
    return encoder_load(&laya->encoder, &encoder_modernbert, "encoder.", &config.fields,
                        model->loader, &model->limits);
}

static bool load_agent(struct model *model, const struct model_files *files, struct error *err)
{
    struct laya *laya = model->self;
    const struct encoder_shape *shape = &laya->encoder.shape;
    CLEANUP(config_file)
    struct config_file agent =
        config_file_read(files->path, "rl_agent_config.json", FILE_REQUIRED, err);
    size_t most = laya->encoder.longest;
    size_t longest = field_size_or(&agent.fields, "max_len", 16, most, min_size(512, most));
    size_t head_budget =
        field_size_or(&agent.fields, "head_max_len", INSTRUCTIONS_SHARE, 1 << 20, 192);

    field_choice_or(&agent.fields, "option_layout", (const char *const[]){"sequential", NULL}, 0);
    read_temperatures(laya, &agent.fields);
    if (!laya_head_load(&laya->head, &agent.fields, shape->width, model->loader, &model->limits))
        return false;

    struct fields settings = fields_of(files->settings, "Laya's settings", ERR_INPUT, err);

    fields_allow(&settings, (const char *const[]){"max_tokens", "max_options", NULL});
    laya->option_budget = head_budget - INSTRUCTIONS_SHARE;
    model->traits = (struct traits){
        .max_options =
            field_size_or(&settings, "max_options", MAX_LEVELS, MAX_OPTIONS, MOST_OPTIONS),
        .feature_count = shape->width,
        .longest_path = field_size_or(&settings, "max_tokens", 16, most, longest),
        .cut_keeps_array_end = true,
    };
    snprintf(model->traits.variant, sizeof model->traits.variant, "max_tokens=%zu max_options=%zu",
             model->traits.longest_path, model->traits.max_options);
    return settings.ok;
}

static bool laya_load(struct model *model, const struct model_files *files, struct error *err)
{
    model->self = loader_alloc(model->loader, 1, sizeof(struct laya));
    return loader_check(model->loader, err) && load_encoder(model, files->path, err) &&
           load_agent(model, files, err) && load_tokenizer(model, files->path, err);
}

static bool laya_recognises(const struct model_files *files)
{
    return checkpoint_find(files->checkpoint, "type_emb.weight") &&
           checkpoint_find(files->checkpoint, "scorer.0.weight");
}

const struct family family_laya = {
    .name = "laya",
    .recognises = laya_recognises,
    .load = laya_load,
    .encode = laya_encode,
    .room = laya_room,
    .plan = laya_plan,
    .run = laya_run,
    .read = laya_read,
    .temperature = laya_temperature,
};
