/* A chat model in scoring mode. The state is one sequence, and every question's branches continue
 * it in the same pass. Nothing is generated. */
#include "base/numbers.h"
#include "family/chat_prompt.h"
#include "family/vector_cache.h"
#include "net/decoder.h"

#include <math.h>
#include <stdio.h>

enum {
    LOGIT_FLOATS = 8 << 20, /* the output matrix is applied to as many rows at once as fit in it */
    LOGIT_ROWS = 128,
    PRIORS_REMEMBERED = 4096,
    /* Weights outside the embeddings from which a model reads lettered options by default. */
    LETTERS_FROM = 400 * 1000 * 1000,
};

static const char *const readout_names[] = {
    [READOUT_LETTERS] = "letters",
    [READOUT_LIKELIHOOD] = "likelihood",
    NULL,
};

struct chat {
    struct decoder net;
    struct chat_style style;
    struct arena arena;
    struct vector_cache priors;
    size_t logit_rows;
};

/* A query's prompt. The likelihood readout subtracts the prior: its answer without a state. */
struct chat_query {
    struct chat_prompt prompt;
    struct digest key;
    float prior[CHAT_LETTERS];
    bool lacks_prior;                      /* it is neither remembered nor planned */
    const struct sequence *prior_branches; /* planned, and not yet read */
};

static bool chat_recognises(const struct model_files *files)
{
    return checkpoint_gguf(files->checkpoint) || decoder_recognises(files->config);
}

static bool load_tokenizer(struct model *model, const struct model_files *files, struct error *err)
{
    const struct gguf *gguf = checkpoint_gguf(files->checkpoint);
    size_t rows = ((struct chat *)model->self)->net.vocabulary;
    /* Qwen3.5 is published under the class of Qwen2, which transformers overrules. */
    bool qwen3_5 = str_is(json_str(json_object_get(files->config, "model_type")), "qwen3_5");

    model->tokenizer =
        gguf ? tokenizer_from_gguf(gguf, err)
             : tokenizer_load_as(files->path, qwen3_5 ? "Qwen3_5Tokenizer" : NULL, err);
    if (!model->tokenizer)
        return false;
    /* Gemma 3's text models have no row for this control token. */
    rows += tokenizer_find(model->tokenizer, STR("<image_soft_token>")) == (int32_t)rows;
    return sequences_check_vocabulary(model->tokenizer, rows, err);
}

static bool check_embedded(const struct chat *self, const int32_t *ids, size_t count,
                           struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if ((size_t)ids[i] >= self->net.vocabulary)
            return fail(err, ERR_MODEL, "the model has no embedding for token %d", (int)ids[i]);
    return true;
}

static bool load_style(struct model *model, const struct model_files *files, struct error *err)
{
    struct chat *self = model->self;
    const struct decoder_config *c = &self->net.config;
    const char *architecture = c->architecture == LFM3   ? "lfm3"
                               : c->architecture == LFM2 ? "lfm2"
                               : c->architecture == GPT2 ? "gpt2"
                                                         : "";

    if (c->begin_token >= 0 && (size_t)c->begin_token >= self->net.vocabulary)
        return fail(err, ERR_MODEL, "its bos_token_id is %d, but it embeds only %zu tokens",
                    (int)c->begin_token, self->net.vocabulary);
    self->style.tokenizer = model->tokenizer;
    return chat_format_load(&self->style.format, files, model->tokenizer, architecture, err) &&
           chat_style_init(&self->style, c->begin_token, &self->arena, err);
}

/* A format is known by its tokens, since the user's own have no name. */
static bool describe_variant(struct model *model, struct error *err)
{
    const struct chat_style *style = &((const struct chat *)model->self)->style;
    struct traits *traits = &model->traits;
    struct digest opening, closing;

    if (!vector_cache_key(&opening, style->opening.ids, style->opening.count, err) ||
        !vector_cache_key(&closing, style->closing.ids, style->closing.count, err))
        return false;
    snprintf(traits->variant, sizeof traits->variant,
             "format=%s:%.8s%.8s max_tokens=%zu max_options=%zu", style->format.name, opening.hex,
             closing.hex, traits->longest_path, traits->max_options);
    return true;
}

static bool read_settings(struct model *model, const json_t *settings, struct error *err)
{
    const struct chat *self = model->self;
    const struct decoder *net = &self->net;
    size_t weights =
        loader_totals(model->loader).linear_values - net->vocabulary * net->config.width;
    struct fields f = fields_of(settings, "a chat model's settings", ERR_INPUT, err);
    struct traits *traits = &model->traits;

    fields_allow(
        &f, (const char *const[]){"readout", "chat_format", "max_tokens", "max_options", NULL});
    traits->chat_format = self->style.format.name;
    traits->readouts = readout_names;
    traits->default_readout =
        (size_t)field_choice_or(&f, "readout", readout_names,
                                weights < LETTERS_FROM ? READOUT_LIKELIHOOD : READOUT_LETTERS);
    traits->longest_path = field_size_or(&f, "max_tokens", 1, min_size(net->config.context, 32768),
                                         min_size(net->config.context, 2048));
    traits->max_options = field_size_or(&f, "max_options", MAX_LEVELS, CHAT_LETTERS, CHAT_LETTERS);
    return f.ok && describe_variant(model, err);
}

/* Its config.json can be that of a text generator, but it was trained to give vectors. */
static bool refuse_embedding_model(const struct model_files *files, struct error *err)
{
    for (size_t i = 0; i < json_array_size(files->modules); i++) {
        struct str type = json_str(json_object_get(json_array_get(files->modules, i), "type"));

        if (str_ends_with(type, STR("Pooling")))
            return fail(err, ERR_MODEL,
                        "%s: its modules.json makes it an embedding model, and those are not "
                        "supported on a decoder",
                        files->path);
    }
    return true;
}

static bool chat_load(struct model *model, const struct model_files *files, struct error *err)
{
    struct chat *self = model->self = loader_alloc(model->loader, 1, sizeof *self);

    if (!loader_check(model->loader, err) || !refuse_embedding_model(files, err) ||
        !decoder_load(&self->net, files->checkpoint, files->config, model->loader, err) ||
        !load_tokenizer(model, files, err) || !load_style(model, files, err) ||
        !read_settings(model, files->settings, err))
        return false;
    self->logit_rows = min_size(LOGIT_FLOATS / self->net.vocabulary, LOGIT_ROWS);
    vector_cache_init(&self->priors, model->loader, PRIORS_REMEMBERED, CHAT_LETTERS);
    model->traits.feature_count = 2 * self->net.config.width;
    model->limits = decoder_limits(&self->net);
    model->limits.other_floats += self->logit_rows * self->net.vocabulary;
    return true;
}

static void chat_unload(struct model *model)
{
    struct chat *self = model->self;

    chat_format_cleanup(&self->style.format);
    vector_cache_finish(&self->priors);
    arena_cleanup(&self->arena);
}

static bool chat_encode(const struct model *model, const struct content *state, size_t limit,
                        struct tokens *out, struct error *err)
{
    return chat_encode_state(&((const struct chat *)model->self)->style, state->text, limit, out,
                             err);
}

static bool add_list(struct tokens *list, const int32_t *ids, size_t count, struct error *err)
{
    return tokens_add(list, &(int32_t){(int32_t)count}, 1, err) &&
           tokens_add(list, ids, count, err);
}

static bool recall_prior(struct chat *self, struct chat_query *asked, struct error *err)
{
    CLEANUP(tokens) struct tokens all = {0};

    if (!add_list(&all, asked->prompt.no_state.ids, asked->prompt.no_state.count, err))
        return false;
    for (size_t i = 0; i < asked->prompt.branch_count; i++) {
        const struct branch *branch = &asked->prompt.branches[i];

        if (!add_list(&all, branch->passage.ids, branch->passage.count, err) ||
            !add_list(&all, branch->targets, target_count(branch), err))
            return false;
    }
    if (!vector_cache_key(&asked->key, all.ids, all.count, err))
        return false;
    asked->lacks_prior = !vector_cache_find(&self->priors, &asked->key, asked->prior);
    return true;
}

static bool fit_query(const struct model *model, struct query *query, struct arena *arena,
                      struct error *err)
{
    struct chat *self = model->self;
    const struct chat_style *style = &self->style;
    size_t longest = model->traits.longest_path;
    struct chat_query *asked = query->prompt = arena_alloc(arena, 1, sizeof *asked, err);

    if (!asked || !chat_prompt_init(&asked->prompt, style, query->question, query->readout,
                                    model->wordings.items[query->wording], longest, arena, err))
        return false;
    query_fit(query, style->opening.count + asked->prompt.longest_path, longest);
    query->overhead = style->opening.count + asked->prompt.tokens;
    if (query->readout != READOUT_LIKELIHOOD)
        return true;
    query->setup = query->overhead + asked->prompt.no_state.count;
    if (query->room < asked->prompt.no_state.count)
        query->room = 0;
    return recall_prior(self, asked, err);
}

static bool chat_room(const struct model *model, struct query *queries, size_t count,
                      struct arena *arena, struct error *err)
{
    for (struct query *query = queries; query < queries + count; query++) {
        query->room = 0;
        if (query->question->option_count <= CHAT_LETTERS && !fit_query(model, query, arena, err))
            return false;
    }
    return true;
}

/* A root's output is the mean of the state's middle layer. */
static const struct sequence *add_root(const struct chat *self, struct token_run state,
                                       struct plan *plan, struct arena *arena, struct error *err)
{
    struct token_run parts[] = {self->style.opening, state};
    const struct sequence *root =
        plan_add(plan, parts, COUNT_OF(parts), self->net.config.width, arena, err);

    return root && check_embedded(self, root->tokens, root->length, err) ? root : NULL;
}

/* A branch's output is its targets' log-probabilities, then, on a stem, its last state. */
static const struct sequence *add_branches(const struct chat *self, const struct sequence *root,
                                           const struct chat_prompt *prompt, struct plan *plan,
                                           struct arena *arena, struct error *err)
{
    const struct sequence *first = plan->sequences + plan->sequence_count;

    for (size_t i = 0; i < prompt->branch_count; i++) {
        const struct branch *branch = &prompt->branches[i];
        size_t outputs =
            target_count(branch) + (branch->continues_first ? 0 : self->net.config.width);

        if (branch->passage.count == 0)
            continue;

        struct sequence *s = plan_add(plan, &branch->passage, 1, outputs, arena, err);

        if (!s || !check_embedded(self, s->tokens, s->length, err))
            return NULL;
        s->parent = branch->continues_first ? first : root;
        s->detail = branch;
    }
    return first;
}

static bool add_prior(const struct chat *self, struct chat_query *asked, struct plan *plan,
                      struct arena *arena, struct error *err)
{
    size_t first = plan->sequence_count;
    const struct sequence *root = add_root(self, asked->prompt.no_state, plan, arena, err);

    asked->lacks_prior = false;
    asked->prior_branches =
        root ? add_branches(self, root, &asked->prompt, plan, arena, err) : NULL;
    for (size_t i = first; i < plan->sequence_count; i++)
        plan->sequences[i].is_setup = true;
    return asked->prior_branches;
}

/* The first sequence is the state's, and the plan's detail is each query's first branch. */
static bool chat_plan(const struct model *model, struct window window, struct plan *plan,
                      struct arena *arena, struct error *err)
{
    const struct chat *self = model->self;
    const struct sequence **firsts = arena_alloc(arena, plan->query_count, sizeof *firsts, err);
    size_t most = 1;

    for (size_t i = 0; i < plan->query_count; i++) {
        const struct chat_query *asked = plan->queries[i]->prompt;

        most +=
            asked->lacks_prior ? 2 * asked->prompt.branch_count + 1 : asked->prompt.branch_count;
    }
    plan->detail = firsts;
    if (!firsts || !plan_reserve(plan, most, arena, err) ||
        !add_root(self, token_run_of(window.ids, window.count), plan, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        struct chat_query *asked = plan->queries[i]->prompt;

        firsts[i] = add_branches(self, plan->sequences, &asked->prompt, plan, arena, err);
        if (!firsts[i] || (asked->lacks_prior && !add_prior(self, asked, plan, arena, err)))
            return false;
        plan_assign(plan, (size_t)(firsts[i] - plan->sequences), i);
    }
    return true;
}

/* Gives each mark's logits in turn, and computes them a block of rows at a time. */
struct predictor {
    struct pass *pass;
    const struct decoder *net;
    struct mat states, block;
    size_t next;
};

static const float *predict_next(struct predictor *p)
{
    size_t row = p->next % p->block.rows;

    if (row == 0) {
        size_t rows = min_size(p->block.rows, p->states.rows - p->next);
        struct mat logits = mat_rows(p->block, 0, rows);

        decoder_predict(p->pass, logits, p->net, mat_rows(p->states, p->next, rows));
        ops_fetch(p->pass, logits, logits);
        pass_wait(p->pass);
    }
    p->next++;
    return mat_row(p->block, row);
}

static void read_branch(struct predictor *p, const struct branch *branch, float *out)
{
    const int32_t *target = branch->targets;

    for (size_t mark = 0; mark < branch->passage.mark_count; mark++) {
        const float *logits = predict_next(p);
        float total = ops_log_sum_exp(p->pass, logits, p->block.cols);

        for (size_t i = 0; i < branch->per_mark; i++, target++)
            *out++ = (size_t)*target < p->block.cols ? logits[*target] - total : -INFINITY;
    }
    if (!branch->continues_first)
        ops_fetch(p->pass, mat_of(out, 1, p->states.cols), mat_rows(p->states, p->next - 1, 1));
}

static void chat_run(const struct model *model, const struct batch *batch,
                     const struct sequence *const *sequences)
{
    const struct chat *self = model->self;
    size_t opening = self->style.opening.count;
    struct decoder_states states = decoder_run(model->pass, &self->net, batch);
    struct predictor predictor = {
        .pass = model->pass,
        .net = &self->net,
        .states = states.last,
        .block = pass_mat(model->pass, self->logit_rows, self->net.vocabulary),
    };

    for (size_t i = 0; i < batch->span_count; i++) {
        const struct span *span = &batch->spans[i];

        if (span->parent)
            read_branch(&predictor, sequences[i]->detail, sequences[i]->output);
        else if (span->length > opening)
            ops_mean_rows(model->pass, sequences[i]->output,
                          mat_rows(states.middle, span->first + opening, span->length - opening));
    }
}

static void chat_read(const struct model *model, const struct plan *plan, size_t query,
                      struct reading *out)
{
    struct chat *self = model->self;
    struct chat_query *asked = plan->queries[query]->prompt;
    const struct chat_prompt *prompt = &asked->prompt;
    const struct sequence *first = ((const struct sequence **)plan->detail)[query];
    size_t width = self->net.config.width;

    if (asked->prior_branches) {
        chat_prompt_read(prompt, TAKE(asked->prior_branches), asked->prior);
        vector_cache_store(&self->priors, &asked->key, asked->prior, 0);
    }
    out->off_format_odds = 1 / chat_prompt_read(prompt, first, out->logits) - 1;
    if (out->off_format_odds > 1)
        out->reasons |= REASON_BIT(REASON_OFF_FORMAT);
    for (size_t i = 0; i < prompt->option_count; i++)
        out->logits[i] -= asked->prior[i];
    if (out->features) {
        memcpy(out->features, plan->sequences[0].output, width * sizeof(float));
        memcpy(out->features + width, first->output + target_count(prompt->branches),
               width * sizeof(float));
    }
}

const struct family family_chat = {
    .name = "chat",
    .recognises = chat_recognises,
    .load = chat_load,
    .unload = chat_unload,
    .encode = chat_encode,
    .room = chat_room,
    .plan = chat_plan,
    .run = chat_run,
    .read = chat_read,
};
