/* Sentence embeddings. The state and each option are embedded alone, and an option's logit is its
 * scaled similarity to the state. So all questions share one state sequence, and options that were
 * seen lately cost nothing. The features are the state's unit vector.
 *
 * A catch-all option has a fixed similarity. Models differ in how similar they find any two texts,
 * so it is a share of the way from that of two unrelated texts to that of a text and itself. */
#include "base/numbers.h"
#include "family/catch_all.h"
#include "family/embed_folder.h"
#include "family/encoder_tokenizer.h"
#include "family/sequences.h"
#include "family/vector_cache.h"
#include "family/wording.h"
#include "net/architectures.h"
#include "text/lower_case.h"
#include "text/unicode.h"

#include <math.h>
#include <stdio.h>

enum { DEFAULT_SCALE = 20, DEFAULT_OPTION_CACHE = 8192, UNRELATED_TEXTS = 2 };

struct embed {
    struct encoder net;
    enum pooling pooling;
    enum similarity similarity;
    bool lower_case, normalizes;
    size_t dimensions; /* of a vector, from its start, that are compared */
    double scale;
    struct encoder_tokens tokens;
    struct token_run state_opening, option_opening; /* [CLS] and a prefix */
    struct arena arena;                             /* holds the openings */
    struct vector_cache options;
};

struct embed_option {
    struct str text;
    struct token_run tokens; /* only their count, as long as its vector is remembered */
    struct digest key;
    const float *vector; /* NULL until it is planned */
};

struct embed_prompt {
    struct embed_option *texts; /* the unrelated ones, if needed; then each option's */
    size_t count;
    bool has_catch_all;
};

static void write_text(struct token_writer *s, const struct embed *embed, struct str text)
{
    CLEANUP(buffer) struct buffer lowered = {0};

    if (embed->lower_case)
        lower_case(text, &lowered);
    s->ok = s->ok && buffer_check(&lowered, s->err);
    token_writer_text(s, embed->lower_case ? buffer_str(&lowered) : text);
}

static bool embed_encode(const struct model *model, const struct content *state, size_t limit,
                         struct tokens *out, struct error *err)
{
    CLEANUP(token_writer) struct token_writer s = token_writer_begin(model->tokenizer, limit, err);

    write_text(&s, model->self, state->text);
    return s.ok && tokens_add(out, s.tokens.ids, s.tokens.count, err);
}

/* A level's name is just its index, so its description stands alone. */
static void write_option(struct buffer *out, struct wording wording,
                         const struct question *question, size_t index)
{
    const struct question_option *option = &question->options[index];
    bool described = option->description.text.length > 0;

    buffer_add(out, wording_text(wording, "before_option"));
    if (!described || question->type == QUESTION_CHOICE) {
        wording_write_name(out, option->name);
        buffer_add(out, described ? wording_text(wording, "before_description") : STR(""));
    }
    buffer_add(out, option->description.text);
}

static bool tokenize_option(const struct model *model, struct embed_option *option,
                            struct arena *arena, struct error *err)
{
    const struct embed *embed = model->self;
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, model->traits.longest_path, err);

    token_writer_tokens(&s, embed->option_opening.ids, embed->option_opening.count);
    write_text(&s, embed, option->text);
    token_writer_token(&s, embed->tokens.sep);
    return token_writer_end(&s, &option->tokens, arena);
}

static bool add_text(const struct model *model, struct query *query, const struct buffer *text,
                     struct arena *arena, struct error *err)
{
    struct embed *embed = model->self;
    struct embed_prompt *prompt = query->prompt;
    struct embed_option *added = &prompt->texts[prompt->count++];

    added->text = (struct str){arena_str(arena, buffer_str(text), err), text->length};
    if (!buffer_check(text, err) || !added->text.data ||
        !vector_cache_text_key(&added->key, added->text, err))
        return false;
    added->tokens.count = vector_cache_tokens(&embed->options, &added->key);
    if (added->tokens.count == 0 && !tokenize_option(model, added, arena, err))
        return false;
    query->setup += added->tokens.count;
    if (added->tokens.count > model->traits.longest_path)
        query->room = 0;
    return true;
}

static const json_t *catch_all_setting(const struct model *model, const struct query *query,
                                       const char *key)
{
    return json_object_get(
        json_object_get(model->wordings.items[query->wording].texts, "catch_all"), key);
}

static bool is_catch_all(const struct model *model, const struct query *query, size_t option)
{
    return wording_is_catch_all(model->wordings.items[query->wording],
                                &query->question->options[option]);
}

/* A noul's sides, "yes" and "no", are no nearer to one text than to another. */
static size_t compared_options(const struct query *query)
{
    return query->question->type == QUESTION_NOUL ? 0 : query->question->option_count;
}

static bool write_options(const struct model *model, struct query *query, struct arena *arena,
                          struct error *err)
{
    struct embed_prompt *prompt = query->prompt = arena_alloc(arena, 1, sizeof *prompt, err);
    size_t count = compared_options(query), catch_alls = 0;
    CLEANUP(buffer) struct buffer text = {0};

    if (!prompt)
        return false;
    for (size_t i = 0; query->question->type == QUESTION_CHOICE && i < count; i++)
        catch_alls += is_catch_all(model, query, i);
    /* If there is nothing else, only their words can tell them apart. */
    prompt->has_catch_all = catch_alls > 0 && catch_alls < count;
    prompt->texts = arena_alloc(arena, count + UNRELATED_TEXTS, sizeof *prompt->texts, err);
    if (!prompt->texts)
        return false;
    for (size_t i = 0; prompt->has_catch_all && i < UNRELATED_TEXTS; i++) {
        buffer_clear(&text);
        buffer_add(&text,
                   json_str(json_array_get(catch_all_setting(model, query, "unrelated"), i)));
        if (!add_text(model, query, &text, arena, err))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (prompt->has_catch_all && is_catch_all(model, query, i))
            continue;
        buffer_clear(&text);
        write_option(&text, model->wordings.items[query->wording], query->question, i);
        if (!add_text(model, query, &text, arena, err))
            return false;
    }
    return true;
}

static bool embed_room(const struct model *model, struct query *queries, size_t count,
                       struct arena *arena, struct error *err)
{
    const struct embed *embed = model->self;

    for (struct query *query = queries; query < queries + count; query++) {
        query_fit(query, embed->state_opening.count + 1, model->traits.longest_path);
        query->setup = 0;
        if (!write_options(model, query, arena, err))
            return false;
    }
    return true;
}

/* CLS pooling reads the first row alone. */
static struct token_run marking_first(struct token_run passage)
{
    static const uint32_t first = 0;

    return (struct token_run){passage.ids, passage.count, .marks = &first, .mark_count = 1};
}

/* Finds an option's vector, or adds the sequence that will give it. */
static bool plan_option(const struct model *model, struct embed_option *option, struct plan *plan,
                        struct arena *arena, struct error *err)
{
    struct embed *embed = model->self;
    float *vector = arena_alloc(arena, embed->net.shape.width, sizeof *vector, err);

    if (!vector)
        return false;
    if (!vector_cache_find(&embed->options, &option->key, vector)) {
        if (!option->tokens.ids && !tokenize_option(model, option, arena, err))
            return false;

        struct token_run text = marking_first(option->tokens);
        struct sequence *sequence = plan_add(plan, &text, 1, 0, arena, err);

        if (!sequence)
            return false;
        sequence->is_setup = true;
        sequence->detail = &option->key;
        sequence->output = vector;
    }
    option->vector = vector;
    return true;
}

/* The first sequence is the state's. */
static bool embed_plan(const struct model *model, struct window window, struct plan *plan,
                       struct arena *arena, struct error *err)
{
    const struct embed *embed = model->self;
    struct token_run state[] = {marking_first(embed->state_opening),
                                token_run_of(window.ids, window.count),
                                token_run_of(&embed->tokens.sep, 1)};
    size_t most = 1;

    for (size_t i = 0; i < plan->query_count; i++) {
        const struct embed_prompt *prompt = plan->queries[i]->prompt;

        most += prompt->texts[0].vector ? 0 : prompt->count;
    }
    if (!plan_reserve(plan, most, arena, err) ||
        !plan_add(plan, state, COUNT_OF(state), embed->net.shape.width, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        const struct embed_prompt *prompt = plan->queries[i]->prompt;

        for (size_t j = 0; j < prompt->count; j++)
            if (!prompt->texts[j].vector &&
                !plan_option(model, &prompt->texts[j], plan, arena, err))
                return false;
    }
    return true;
}

static void make_unit(float *vector, size_t count)
{
    double length = fmax(sqrt(dot(vector, vector, count)), 1e-12);

    for (size_t i = 0; i < count; i++)
        vector[i] = (float)(vector[i] / length);
}

static void embed_run(const struct model *model, const struct batch *batch,
                      const struct sequence *const *sequences)
{
    struct embed *embed = model->self;
    bool cls = embed->pooling == POOLING_CLS;
    struct mat states = encoder_forward(model->pass, &embed->net,
                                        (struct encoder_input){batch, cls ? MARKED_ROWS : ALL_ROWS})
                            .x;

    for (size_t i = 0; i < batch->span_count; i++) {
        const struct span *span = &batch->spans[i];

        ops_mean_rows(model->pass, sequences[i]->output,
                      cls ? mat_rows(states, i, 1) : mat_rows(states, span->first, span->length));
    }
    pass_wait(model->pass);
    for (size_t i = 0; i < batch->span_count; i++) {
        float *vector = sequences[i]->output;

        if (embed->similarity == SIMILARITY_COSINE)
            make_unit(vector, embed->dimensions);
        else if (embed->normalizes) /* sentence-transformers truncates afterwards */
            make_unit(vector, states.cols);
        if (sequences[i]->is_setup)
            vector_cache_store(&embed->options, sequences[i]->detail, vector, sequences[i]->length);
    }
}

/* A distance counts negatively. For a cosine, the vectors are already of unit length. */
static double similarity(const struct embed *embed, const float *a, const float *b)
{
    bool euclidean = embed->similarity == SIMILARITY_EUCLIDEAN;
    double sum = 0;

    if (embed->similarity == SIMILARITY_COSINE || embed->similarity == SIMILARITY_DOT)
        return dot(a, b, embed->dimensions);
    for (size_t i = 0; i < embed->dimensions; i++) {
        double difference = (double)a[i] - b[i];

        sum += euclidean ? difference * difference : fabs(difference);
    }
    return euclidean ? -sqrt(sum) : -sum;
}

static double catch_all_similarity(const struct model *model, const struct query *query)
{
    const struct embed_prompt *prompt = query->prompt;
    const float *one = prompt->texts[0].vector, *other = prompt->texts[1].vector;
    double least = similarity(model->self, one, other), most = similarity(model->self, one, one);

    return least + json_number_value(catch_all_setting(model, query, "share")) * (most - least);
}

static void embed_read(const struct model *model, const struct plan *plan, size_t index,
                       struct reading *out)
{
    const struct embed *embed = model->self;
    const struct query *query = plan->queries[index];
    const struct embed_prompt *prompt = query->prompt;
    const struct embed_option *next = prompt->texts + (prompt->has_catch_all ? UNRELATED_TEXTS : 0);
    const float *state = plan->sequences[0].output;

    memset(out->logits, 0, query->question->option_count * sizeof *out->logits);
    for (size_t i = 0; i < compared_options(query); i++) {
        double found = prompt->has_catch_all && is_catch_all(model, query, i)
                           ? catch_all_similarity(model, query)
                           : similarity(embed, state, next++->vector);

        out->logits[i] = (float)(embed->scale * found);
    }
    if (!out->features)
        return;
    memcpy(out->features, state, embed->dimensions * sizeof *state);
    if (embed->similarity != SIMILARITY_COSINE)
        make_unit(out->features, embed->dimensions);
}

/* The space that ends a prefix belongs to the word after it, whose tokens bring their own. */
static bool write_opening(struct model *model, struct fields *settings, const char *key,
                          const struct buffer *absent, struct token_run *out)
{
    struct embed *embed = model->self;
    size_t most = model->traits.longest_path / 2;
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, most, settings->err);
    const char *given = field_string_or(settings, key, NULL);
    struct str prefix = given ? str_of(given) : buffer_str(absent);

    prefix.length = skip_spaces_back(prefix, prefix.length);
    token_writer_token(&s, embed->tokens.cls);
    write_text(&s, embed, prefix);
    if (s.tokens.count > most)
        field_reject(settings, key, "must not take more than half of max_tokens");
    return settings->ok && token_writer_end(&s, out, &embed->arena);
}

static bool describe_variant(struct model *model, struct error *err)
{
    const struct embed *embed = model->self;
    struct digest state, option;
    char comparison[32] = ""; /* stored calibrations have none for whole vectors' cosines */

    if (!vector_cache_key(&state, embed->state_opening.ids, embed->state_opening.count, err) ||
        !vector_cache_key(&option, embed->option_opening.ids, embed->option_opening.count, err))
        return false;
    if (embed->similarity != SIMILARITY_COSINE || embed->dimensions < embed->net.shape.width)
        snprintf(comparison, sizeof comparison, " %s=%u", embed_similarity_names[embed->similarity],
                 (unsigned)embed->dimensions);
    snprintf(model->traits.variant, sizeof model->traits.variant,
             "max_tokens=%zu scale=%g pooling=%s%s prefixes=%.8s%.8s%s%s",
             model->traits.longest_path, embed->scale,
             embed->pooling == POOLING_CLS ? "cls" : "mean", embed->lower_case ? " lower_case" : "",
             state.hex, option.hex, comparison, embed->tokens.overridden ? " recased" : "");
    return true;
}

static void choose_similarity(struct embed *embed, struct fields *settings,
                              const struct embed_folder *folder)
{
    size_t width = embed->net.shape.width;

    embed->normalizes = folder->normalizes;
    embed->dimensions =
        field_size_or(settings, "dimensions", 1, width, min_size(folder->dimensions, width));
    embed->similarity =
        field_choice_or(settings, "similarity", embed_similarity_names, (int)folder->similarity);
    if (embed->similarity == SIMILARITY_DOT && embed->normalizes && embed->dimensions == width)
        embed->similarity = SIMILARITY_COSINE;

    /* Other similarities are many times a cosine's size, and are trained without a scale. */
    bool bounded = embed->similarity == SIMILARITY_COSINE ||
                   (embed->normalizes && embed->similarity != SIMILARITY_MANHATTAN);

    embed->scale = field_number_or(settings, "scale", 0.01, 1000, bounded ? DEFAULT_SCALE : 1);
}

static bool apply_settings(struct model *model, const json_t *object,
                           const struct embed_folder *folder, struct error *err)
{
    static const char *const keys[] = {
        "max_tokens",   "scale",      "state_prefix", "option_prefix",
        "option_cache", "similarity", "dimensions",   NULL};
    struct embed *embed = model->self;
    size_t width = embed->net.shape.width;
    size_t most = embed->net.longest;
    struct fields settings = fields_of(object, "an embedding model's settings", ERR_INPUT, err);

    fields_allow(&settings, keys);
    embed->pooling = folder->pooling;
    embed->lower_case = folder->lower_case;
    choose_similarity(embed, &settings, folder);
    model->traits = (struct traits){
        .max_options = MAX_OPTIONS,
        .feature_count = embed->dimensions,
        .longest_path =
            field_size_or(&settings, "max_tokens", 8, most, min_size(folder->max_tokens, most)),
        .needs_noul_labels = true,
    };
    vector_cache_init(&embed->options, model->loader,
                      field_size_or(&settings, "option_cache", 0, 1 << 20, DEFAULT_OPTION_CACHE),
                      width);
    return settings.ok && loader_check(model->loader, err) &&
           write_opening(model, &settings, "state_prefix", &folder->query_prefix,
                         &embed->state_opening) &&
           write_opening(model, &settings, "option_prefix", &folder->document_prefix,
                         &embed->option_opening) &&
           describe_variant(model, err);
}

static bool embed_load(struct model *model, const struct model_files *files, struct error *err)
{
    struct embed *embed = model->self = loader_alloc(model->loader, 1, sizeof *embed);
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);
    CLEANUP(embed_folder) struct embed_folder folder = {0};

    return loader_check(model->loader, err) &&
           architectures_load(&embed->net, &config, model->loader, &model->limits) &&
           embed_folder_read(&folder, files->path, files->modules, err) &&
           encoder_tokenizer_load(model, files->path, &embed->net, &embed->tokens, err) &&
           apply_settings(model, files->settings, &folder, err);
}

static bool embed_warm(struct model *model, struct error *err)
{
    const struct embed *embed = model->self;

    (void)err;
    encoder_warm(model->pass, &embed->net, model->limits.tokens);
    return true;
}

static void embed_unload(struct model *model)
{
    struct embed *embed = model->self;

    if (!embed)
        return;
    vector_cache_finish(&embed->options);
    arena_cleanup(&embed->arena);
}

/* Of any architecture, so that a decoder that embeds is refused, and not taken for a chat model. */
static bool embed_recognises(const struct model_files *files)
{
    return files->modules;
}

const struct family family_embed = {
    .name = "embed",
    .recognises = embed_recognises,
    .load = embed_load,
    .warm = embed_warm,
    .unload = embed_unload,
    .encode = embed_encode,
    .room = embed_room,
    .plan = embed_plan,
    .run = embed_run,
    .read = embed_read,
};
