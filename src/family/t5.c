/* Flan-T5 in scoring mode. Each question is one sequence, and its logits are those of the first
 * token of the reply. */
#include "net/t5.h"

#include "base/fields.h"
#include "base/numbers.h"
#include "family/sequences.h"
#include "family/t5_prompt.h"

#include <stdio.h>

enum {
    LETTERS = 23,        /* A to W: from X on, a letter is two tokens */
    SHORTEST_PROMPT = 8, /* the fixed words of any question make at least this many tokens */
};

struct t5_model {
    struct t5 net;
    /* The rows of the output matrix that are read. */
    struct mat letters; /* [LETTERS, width] */
    struct mat no_yes;  /* [2, width] */
};

/* A sequence's output is the decoder's state, then the mean of the encoder's. */
static size_t output_floats(const struct t5_model *self)
{
    return 2 * self->net.width;
}

static bool t5_recognises(const struct model_files *files)
{
    return str_is(json_str(json_object_get(files->config, "model_type")), "t5");
}

static bool load_answer(const struct model *model, struct str word, float *row, struct error *err)
{
    const struct t5 *net = &((const struct t5_model *)model->self)->net;
    CLEANUP(tokens) struct tokens tokens = {0};

    if (!tokenizer_encode(model->tokenizer, word, SIZE_MAX, &tokens, err))
        return false;
    if (tokens.count != 1)
        return fail(err, ERR_MODEL, "the answer \"%.*s\" is not one token, as it is for Flan-T5",
                    STR_BRIEF(word));
    net->outputs.decode(net->outputs.context, (size_t)tokens.ids[0], row);
    return true;
}

static bool load_answers(const struct model *model, struct t5_model *self, struct error *err)
{
    size_t width = self->net.width;
    float *rows = loader_alloc(model->loader, (LETTERS + 2) * width, sizeof *rows);

    if (!loader_check(model->loader, err))
        return false;
    self->letters = mat_of(rows, LETTERS, width);
    self->no_yes = mat_of(rows + LETTERS * width, 2, width);
    for (size_t i = 0; i < LETTERS; i++) {
        char letter = (char)('A' + i);

        if (!load_answer(model, (struct str){&letter, 1}, mat_row(self->letters, i), err))
            return false;
    }
    return load_answer(model, STR("no"), mat_row(self->no_yes, NOUL_NO), err) &&
           load_answer(model, STR("yes"), mat_row(self->no_yes, NOUL_YES), err);
}

/* transformers lets the two keys that follow from "feed_forward_proj" override it. */
static bool refuse_switches(const json_t *config, struct error *err)
{
    struct fields f = fields_of(config, "config.json", ERR_MODEL, err);
    const char *kind = field_string_or(&f, "feed_forward_proj", "relu");
    bool gated = str_starts_with(str_of(kind), STR("gated-"));
    const char *activation = strcmp(kind, "gated-gelu") == 0 ? "gelu_new" : gated ? kind + 6 : kind;
    struct str head = json_str(json_array_get(field_get(&f, "architectures"), 0));

    if (strcmp(field_string_or(&f, "dense_act_fn", activation), activation) != 0)
        field_reject(&f, "dense_act_fn", "is implemented only as \"%.60s\" here", activation);
    if (field_bool_or(&f, "is_gated_act", gated) != gated)
        field_reject(&f, "is_gated_act", "disagrees with \"feed_forward_proj\"");
    if (head.length > 0 && !str_is(head, "T5ForConditionalGeneration") &&
        !str_is(head, "T5WithLMHeadModel"))
        field_reject(&f, "architectures", "names %.*s, which does not generate text",
                     STR_BRIEF(head));
    if (field_get(&f, "quantization_config"))
        field_reject(&f, "quantization_config", "is not implemented");
    if (field_get(&f, "per_layer_config"))
        field_reject(&f, "per_layer_config", "is not implemented");
    return f.ok;
}

static bool t5_model_load(struct model *model, const struct model_files *files, struct error *err)
{
    struct fields settings = fields_of(files->settings, "T5's settings", ERR_INPUT, err);
    struct t5_model *self = model->self = loader_alloc(model->loader, 1, sizeof *self);
    struct traits *traits = &model->traits;

    fields_allow(&settings, (const char *const[]){"max_tokens", "max_options", NULL});
    traits->longest_path = field_size_or(&settings, "max_tokens", 64, 8192, 512);
    traits->max_options = field_size_or(&settings, "max_options", MAX_LEVELS, LETTERS, LETTERS);
    if (!settings.ok || !loader_check(model->loader, err) || !refuse_switches(files->config, err) ||
        !t5_load(&self->net, files->config, model->loader, err))
        return false;

    traits->feature_count = output_floats(self);
    traits->values_per_sequence = self->net.decoder_values;
    snprintf(traits->variant, sizeof traits->variant, "max_tokens=%zu max_options=%zu",
             traits->longest_path, traits->max_options);
    model->limits = t5_limits(&self->net, SHORTEST_PROMPT);
    model->tokenizer = tokenizer_load(files->path, err);
    return model->tokenizer &&
           sequences_check_vocabulary(model->tokenizer, self->net.vocabulary, err) &&
           load_answers(model, self, err);
}

static bool t5_room(const struct model *model, struct query *queries, size_t count,
                    struct arena *arena, struct error *err)
{
    const struct t5_model *self = model->self;
    size_t longest = model->traits.longest_path;
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, longest, err);
    CLEANUP(buffer) struct buffer text = {0};

    for (struct query *query = queries; query < queries + count; query++) {
        struct token_run *prompt = query->prompt = arena_alloc(arena, 1, sizeof *prompt, err);

        buffer_clear(&text);
        t5_write_question(&text, model->wordings.items[query->wording], query->question);
        if (!prompt || !buffer_check(&text, err))
            return false;
        token_writer_text(&s, buffer_str(&text));
        token_writer_token(&s, self->net.end_token);
        if (!token_writer_end(&s, prompt, arena))
            return false;
        query_fit(query, prompt->count, longest);
        if (query->question->option_count > LETTERS)
            query->room = 0;
    }
    return true;
}

static bool t5_plan(const struct model *model, struct window window, struct plan *plan,
                    struct arena *arena, struct error *err)
{
    if (!plan_reserve(plan, plan->query_count, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        const struct token_run *prompt = plan->queries[i]->prompt;
        struct token_run parts[] = {token_run_of(window.ids, window.count), *prompt};

        if (!plan_add(plan, parts, COUNT_OF(parts), output_floats(model->self), arena, err))
            return false;
        plan_assign(plan, i, i);
    }
    return true;
}

static void t5_run(const struct model *model, const struct batch *batch,
                   const struct sequence *const *sequences)
{
    const struct t5 *net = &((const struct t5_model *)model->self)->net;
    struct mat encoded = t5_encode(model->pass, net, batch);
    struct mat decoded = t5_first_step(model->pass, net, batch, encoded);

    for (size_t i = 0; i < batch->span_count; i++) {
        const struct span *span = &batch->spans[i];
        float *output = sequences[i]->output;

        ops_fetch(model->pass, mat_of(output, 1, net->width), mat_rows(decoded, i, 1));
        ops_mean_rows(model->pass, output + net->width,
                      mat_rows(encoded, span->first, span->length));
    }
}

static bool holds_token(const struct token_run *passage, int32_t id)
{
    for (size_t i = 0; i < passage->count; i++)
        if (passage->ids[i] == id)
            return true;
    return false;
}

static void t5_read(const struct model *model, const struct plan *plan, size_t query,
                    struct reading *out)
{
    const struct t5_model *self = model->self;
    const struct question *question = plan->queries[query]->question;
    const float *output = plan->sequences[query].output;
    struct mat answers = question->type == QUESTION_NOUL ? self->no_yes : self->letters;
    bool opposite = t5_asks_opposite(question);

    for (size_t i = 0; i < question->option_count; i++)
        out->logits[opposite ? 1 - i : i] =
            self->net.output_scale * (float)dot(output, mat_row(answers, i), answers.cols);
    if (out->features)
        memcpy(out->features, output, output_floats(self) * sizeof *output);
    if (holds_token(plan->queries[query]->prompt, tokenizer_unknown(model->tokenizer)))
        out->reasons |= REASON_BIT(REASON_UNKNOWN_TOKENS);
}

const struct family family_t5 = {
    .name = "t5",
    .recognises = t5_recognises,
    .load = t5_model_load,
    .encode = sequences_encode_lines,
    .room = t5_room,
    .plan = t5_plan,
    .run = t5_run,
    .read = t5_read,
};
