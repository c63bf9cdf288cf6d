#include "family/decision_model.h"

#include "base/numbers.h"
#include "text/unicode.h"

#include <stdio.h>

enum { DEFAULT_LONGEST_PATH = 4096, LONGEST_PATH = 32768 };

static bool is_python_space(int32_t code)
{
    return unicode_is_space(code) || (code >= 0x1c && code <= 0x1f);
}

struct str decision_trim(struct str text)
{
    size_t start = 0, end = text.length;

    for (size_t at = 0; at < end && is_python_space(utf8_next(text, &at));)
        start = at;
    for (size_t at = end; at > start && is_python_space(utf8_previous(text, &at));)
        end = at;
    return text_between(text, start, end);
}

static void turns_cleanup(struct turns *t)
{
    buffer_cleanup(&t->text);
    token_writer_cleanup(&t->tokens);
}

void turns_add(struct turns *t, const char *key)
{
    buffer_add(&t->text, wording_text(t->wording, key));
}

void turns_end(struct turns *t, const char *role)
{
    char opening[32];

    snprintf(opening, sizeof opening, "<|im_start|>%s\n", role);
    t->tokens.ok = t->tokens.ok && buffer_check(&t->text, t->tokens.err);
    token_writer_markup(&t->tokens, str_of(opening));
    token_writer_text(&t->tokens, decision_trim(buffer_str(&t->text)));
    token_writer_markup(&t->tokens, STR("<|im_end|>\n"));
    buffer_clear(&t->text);
}

/* With no query, the turns that all queries share. */
static bool write_turns(const struct model *model, const struct query *query, struct str state,
                        struct token_run *out, struct arena *arena, struct error *err)
{
    const struct decision_model *self = model->self;
    CLEANUP(turns)
    struct turns t = {
        .model = self,
        .state = state,
        .tokens = token_writer_begin(model->tokenizer, model->traits.longest_path, err),
    };

    if (query) {
        t.question = query->question;
        t.wording = model->wordings.items[query->wording];
        self->layout->write_question(&t);
        token_writer_markup(&t.tokens, wording_text(t.wording, "reply"));
        token_writer_mark_last(&t.tokens);
    } else if (self->layout->write_shared) {
        self->layout->write_shared(&t);
    }
    return token_writer_end(&t.tokens, out, arena);
}

bool decision_model_room(const struct model *model, struct query *queries, size_t count,
                         struct arena *arena, struct error *err)
{
    size_t copies = ((const struct decision_model *)model->self)->layout->state_copies;
    struct token_run shared, own;

    if (!write_turns(model, NULL, STR(""), &shared, arena, err))
        return false;
    for (struct query *query = queries; query < queries + count; query++) {
        if (!write_turns(model, query, STR(""), &own, arena, err))
            return false;
        query_fit(query, shared.count + own.count + copies * SEAM_TOKENS,
                  model->traits.longest_path);
        query->room /= copies;
    }
    return true;
}

/* The shared turns, if there are any, and then a sequence for each query. */
bool decision_model_plan(const struct model *model, struct window window, struct plan *plan,
                         struct arena *arena, struct error *err)
{
    CLEANUP(buffer) struct buffer state = {0};
    struct token_run shared, own;

    if (!tokenizer_decode(model->tokenizer, window.ids, window.count, &state, err) ||
        !write_turns(model, NULL, buffer_str(&state), &shared, arena, err) ||
        !plan_reserve(plan, plan->query_count + 1, arena, err) ||
        (shared.count > 0 && !plan_add(plan, &shared, 1, 0, arena, err)))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        if (!write_turns(model, plan->queries[i], buffer_str(&state), &own, arena, err) ||
            !sequences_check_path(model, shared.count + own.count, err))
            return false;

        struct sequence *s = plan_add(plan, &own, 1, model->traits.feature_count, arena, err);

        if (!s)
            return false;
        s->parent = shared.count > 0 ? plan->sequences : NULL;
        s->query = plan->queries[i];
    }
    return true;
}

void decision_model_run(const struct model *model, const struct batch *batch,
                        const struct sequence *const *sequences)
{
    const struct decision_model *self = model->self;
    struct mat last = decoder_run(model->pass, &self->net, batch).last;

    for (size_t i = 0, mark = 0; i < batch->span_count; i++)
        if (sequences[i]->mark_count > 0)
            ops_fetch(model->pass, mat_of(sequences[i]->output, 1, last.cols),
                      mat_rows(last, mark++, 1));
}

void decision_model_read(const struct model *model, const struct plan *plan, size_t query,
                         struct reading *out)
{
    const struct decision_model *self = model->self;
    const struct question *question = plan->queries[query]->question;
    const float *last = plan->sequences[plan->sequence_count - plan->query_count + query].output;
    size_t width = self->net.config.width;

    for (size_t i = 0; i < question->option_count; i++)
        out->logits[i] = (float)dot(self->code_rows + i * width, last, width);
    if (self->layout->lists_yes_first)
        sequences_undo_yes_first(question, out->logits);
    if (out->features)
        memcpy(out->features, last, width * sizeof *last);
}

double decision_model_temperature(const struct model *model, const struct question *question)
{
    return ((const struct decision_model *)model->self)->temperatures[question->type];
}

static bool load_tokenizer(struct model *model, const char *path, struct error *err)
{
    static const char *const controls[] = {"<|im_start|>", "<|im_end|>", "<think>", "</think>"};
    const struct decision_model *self = model->self;

    model->tokenizer = tokenizer_load(path, err);
    if (!model->tokenizer)
        return false;
    for (size_t i = 0; i < COUNT_OF(controls); i++)
        if (tokenizer_find(model->tokenizer, str_of(controls[i])) < 0)
            return fail(err, ERR_MODEL, "%s: tokenizer.json lacks %s", path, controls[i]);
    return sequences_check_vocabulary(model->tokenizer, self->net.vocabulary, err);
}

static bool read_settings(struct model *model, struct fields *settings)
{
    const struct decoder_config *config = &((struct decision_model *)model->self)->net.config;
    struct traits *traits = &model->traits;
    size_t most = min_size(config->context, LONGEST_PATH);

    traits->feature_count = config->width;
    traits->longest_path =
        field_size_or(settings, "max_tokens", 1, most, min_size(DEFAULT_LONGEST_PATH, most));
    traits->max_options =
        field_size_or(settings, "max_options", MAX_LEVELS, MAX_OPTIONS, MAX_OPTIONS);
    snprintf(traits->variant, sizeof traits->variant, "max_tokens=%zu max_options=%zu",
             traits->longest_path, traits->max_options);
    return settings->ok;
}

static struct str model_type(const struct model_files *files)
{
    return json_str(json_object_get(files->config, "model_type"));
}

bool decision_model_is_qwen3_5(const struct model_files *files)
{
    return str_is(model_type(files), "qwen3_5") || str_is(model_type(files), "qwen3_5_text");
}

bool decision_model_load(struct model *model, const struct model_files *files,
                         struct fields *settings, struct error *err)
{
    struct decision_model *self = model->self = loader_alloc(model->loader, 1, sizeof *self);

    if (!decision_model_is_qwen3_5(files))
        return fail(err, ERR_MODEL, "%s: umpire runs %s models only on Qwen3.5, not on \"%.*s\"",
                    files->path, model->family->name, STR_BRIEF(model_type(files)));
    if (!loader_check(model->loader, err) ||
        !decoder_load_trunk(&self->net, files->checkpoint, files->config, model->loader, err))
        return false;
    model->limits = decoder_limits(&self->net);
    self->code_rows =
        loader_alloc(model->loader, MAX_OPTIONS * self->net.config.width, sizeof(float));
    return loader_check(model->loader, err) && read_settings(model, settings) &&
           load_tokenizer(model, files->path, err);
}
