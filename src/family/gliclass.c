/* GLiClass v4 on DeBERTa. A question is one sequence, as the gliclass package writes it, with the
 * labels that the Jev server on the model's card gives it:
 *
 *     [CLS] <<LABEL>> LABEL <<LABEL>> LABEL <<SEP>> INSTRUCTIONSSTATE [SEP]
 *
 * The features are the mean over the state of the values that the last layer attends to. */
#include "api/dumps.h"
#include "base/numbers.h"
#include "family/encoder_tokenizer.h"
#include "family/markers.h"
#include "family/sequences.h"
#include "net/gliclass_head.h"

#include <stdio.h>

enum { DEFAULT_LONGEST_PATH = 2048, DEFAULT_MOST_OPTIONS = 80 };

struct gliclass {
    struct encoder encoder;
    struct gliclass_head head;
    struct encoder_tokens ends;
    int32_t label_marker, text_marker;
};

static void write_value(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        buffer_add(out, json_str(value));
    else
        dumps_value(out, value);
}

static void write_list(struct buffer *out, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        buffer_add(out, out->length > 0 ? STR("\n- ") : STR("- "));
        write_value(out, json_array_get(list, i));
    }
}

static bool is_list_of_strings(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static void write_object(struct buffer *out, const json_t *object)
{
    const char *key;
    size_t length;
    const json_t *value;

    json_object_keylen_foreach ((json_t *)object, key, length, value) {
        buffer_add(out, out->length > 0 ? STR("\n") : STR(""));
        buffer_add(out, (struct str){key, length});
        if (is_list_of_strings(value)) {
            buffer_add(out, STR(":"));
            write_list(out, value);
        } else {
            buffer_add(out, STR(": "));
            write_value(out, value);
        }
    }
}

/* No space parts the state from the instructions, so it must not gain one here. */
static bool gliclass_encode(const struct model *model, const struct content *state, size_t limit,
                            struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer lines = {0};

    if (json_is_array(state->json))
        write_list(&lines, state->json);
    else if (json_is_object(state->json))
        write_object(&lines, state->json);
    else
        return tokenizer_encode_continued(model->tokenizer, state->text, limit, out, err);
    return buffer_check(&lines, err) &&
           tokenizer_encode_continued(model->tokenizer, buffer_str(&lines), limit, out, err);
}

static struct str label_of(const struct question *question, size_t place)
{
    size_t index = sequences_yes_first(question, place);
    const struct question_option *option = &question->options[index];

    if (option->description.text.length > 0)
        return option->description.text;
    if (question->type == QUESTION_NOUL)
        return index == NOUL_YES ? STR("yes") : STR("no");
    return option->name;
}

static bool write_sequence(const struct model *model, const struct question *question,
                           struct str state, struct token_run *out, struct arena *arena,
                           struct error *err)
{
    const struct gliclass *self = model->self;
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, model->traits.longest_path, err);

    token_writer_mark(&s);
    token_writer_token(&s, self->ends.cls);
    for (size_t i = 0; i < question->option_count; i++) {
        token_writer_mark(&s);
        token_writer_token(&s, self->label_marker);
        token_writer_text(&s, label_of(question, i));
    }
    token_writer_token(&s, self->text_marker);
    token_writer_joined(&s, (struct str[]){question->instructions.text, state}, 2);
    token_writer_token(&s, self->ends.sep);
    return token_writer_end(&s, out, arena);
}

static bool gliclass_room(const struct model *model, struct query *queries, size_t count,
                          struct arena *arena, struct error *err)
{
    size_t longest = model->traits.longest_path;

    for (struct query *query = queries; query < queries + count; query++) {
        struct token_run own;

        if (!write_sequence(model, query->question, STR(""), &own, arena, err))
            return false;
        query_fit(query, own.count + SEAM_TOKENS, longest);
        if (own.count > longest / 4 * 3 && markers_suit_rounds(query->question))
            query->room = 0; /* it would leave the state only slivers */
    }
    return true;
}

/* A sequence's detail is the number of the state's rows, with [SEP] so that there is always one. */
static bool gliclass_plan(const struct model *model, struct window window, struct plan *plan,
                          struct arena *arena, struct error *err)
{
    CLEANUP(buffer) struct buffer state = {0};
    const size_t *rows = arena_copy(arena, &(size_t){window.count + 1}, 1, sizeof *rows, err);

    if (!rows || !tokenizer_decode(model->tokenizer, window.ids, window.count, &state, err) ||
        !plan_reserve(plan, plan->query_count, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        const struct question *question = plan->queries[i]->question;
        struct token_run whole;

        if (!write_sequence(model, question, buffer_str(&state), &whole, arena, err) ||
            !sequences_check_path(model, whole.count, err) ||
            !plan_add(plan, &whole, 1, model->traits.feature_count + question->option_count, arena,
                      err))
            return false;
        plan->sequences[i].detail = rows;
        plan_assign(plan, i, i);
    }
    return true;
}

static void gliclass_run(const struct model *model, const struct batch *batch,
                         const struct sequence *const *sequences)
{
    const struct gliclass *self = model->self;
    struct activations a =
        encoder_forward(model->pass, &self->encoder, (struct encoder_input){batch, MARKED_ROWS});

    for (size_t i = 0; i < batch->span_count; i++) {
        const struct span *span = &batch->spans[i];
        size_t rows = min_size(*(const size_t *)sequences[i]->detail, span->length);

        ops_mean_rows(model->pass, sequences[i]->output,
                      mat_rows(activations_values(&a), span->first + span->length - rows, rows));
    }

    struct gliclass_scores scores = gliclass_head_forward(model->pass, &self->head, &a, batch);

    for (size_t i = 0, first = 0; i < batch->span_count; first += sequences[i++]->mark_count)
        gliclass_head_read(&self->head, scores, first + 1, sequences[i]->mark_count - 1,
                           sequences[i]->output + model->traits.feature_count);
}

static void gliclass_read(const struct model *model, const struct plan *plan, size_t query,
                          struct reading *out)
{
    const struct question *question = plan->queries[query]->question;

    markers_read(model, &plan->sequences[query], 0, question->option_count, out);
    sequences_undo_yes_first(question, out->logits);
}

static bool load_net(struct model *model, const struct model_files *files, struct error *err)
{
    static const char *const backbones[] = {"deberta-v2", NULL};
    struct gliclass *self = model->self;
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);
    struct fields body = fields_of(field_object(&config, "encoder_config"),
                                   "config.json's encoder_config", ERR_MODEL, err);

    gliclass_head_refuse_variants(&config);
    if (config.ok)
        field_choice_or(&body, "model_type", backbones, 0);
    if (!config.ok || !body.ok)
        return fail_within(err, "%s: of GLiClass, umpire runs only v4 on DeBERTa", files->path);
    if (!encoder_load(&self->encoder, &encoder_deberta, "model.encoder_model.", &body,
                      model->loader, &model->limits))
        return false;
    gliclass_head_load(&self->head, &config, self->encoder.shape.width, model->loader,
                       &model->limits);
    return config.ok && loader_check(model->loader, err);
}

static bool load_tokenizer(struct model *model, const char *path, struct error *err)
{
    struct gliclass *self = model->self;

    if (!encoder_tokenizer_load(model, path, &self->encoder, &self->ends, err))
        return false;
    self->label_marker = tokenizer_find(model->tokenizer, STR("<<LABEL>>"));
    self->text_marker = tokenizer_find(model->tokenizer, STR("<<SEP>>"));
    if (self->label_marker < 0 || self->text_marker < 0)
        return fail(err, ERR_MODEL, "%s: tokenizer.json lacks <<LABEL>> or <<SEP>>", path);
    return true;
}

static bool read_settings(struct model *model, const json_t *object, struct error *err)
{
    const struct gliclass *self = model->self;
    struct traits *traits = &model->traits;
    struct fields settings = fields_of(object, "GLiClass's settings", ERR_INPUT, err);

    fields_allow(&settings, (const char *const[]){"max_tokens", "max_options", NULL});
    traits->feature_count = self->encoder.shape.width;
    traits->longest_path =
        field_size_or(&settings, "max_tokens", 64, self->encoder.longest, DEFAULT_LONGEST_PATH);
    traits->max_options =
        field_size_or(&settings, "max_options", MAX_LEVELS, MAX_OPTIONS, DEFAULT_MOST_OPTIONS);
    snprintf(traits->variant, sizeof traits->variant, "max_tokens=%zu max_options=%zu",
             traits->longest_path, traits->max_options);
    return settings.ok;
}

static bool gliclass_load(struct model *model, const struct model_files *files, struct error *err)
{
    model->self = loader_alloc(model->loader, 1, sizeof(struct gliclass));
    return loader_check(model->loader, err) && load_net(model, files, err) &&
           read_settings(model, files->settings, err) && load_tokenizer(model, files->path, err);
}

static bool gliclass_warm(struct model *model, struct error *err)
{
    const struct gliclass *self = model->self;

    (void)err;
    encoder_warm(model->pass, &self->encoder, model->limits.tokens);
    return true;
}

static bool gliclass_recognises(const struct model_files *files)
{
    return str_is(json_str(json_object_get(files->config, "model_type")), "GLiClass");
}

const struct family family_gliclass = {
    .name = "gliclass",
    .recognises = gliclass_recognises,
    .load = gliclass_load,
    .warm = gliclass_warm,
    .encode = gliclass_encode,
    .room = gliclass_room,
    .plan = gliclass_plan,
    .run = gliclass_run,
    .read = gliclass_read,
};
