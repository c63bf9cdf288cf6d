#include "family/sequence_classifier.h"

#include "base/numbers.h"
#include "net/architectures.h"

#include <math.h>
#include <stdio.h>

enum { MAX_LABELS = 1024 };

bool sequence_classifier_recognises(const struct model_files *files)
{
    const json_t *classes = json_object_get(files->config, "architectures");

    return str_ends_with(json_str(json_array_get(classes, 0)), STR("ForSequenceClassification"));
}

/* Without id2label, transformers calls them LABEL_0, LABEL_1 and so on. */
static bool read_labels(struct sequence_classifier *self, struct fields *config, struct loader *l)
{
    const json_t *names = field_object(config, "id2label");

    self->label_count =
        names ? json_object_size(names) : field_size_or(config, "num_labels", 1, MAX_LABELS, 2);
    if (self->label_count < 1 || self->label_count > MAX_LABELS)
        field_reject(config, "id2label", "must have 1 to %d labels", MAX_LABELS);
    if (!config->ok)
        return false;
    self->labels = loader_alloc(l, self->label_count, sizeof *self->labels);
    for (size_t i = 0; self->labels && i < self->label_count; i++) {
        char unnamed[32];

        snprintf(unnamed, sizeof unnamed, "LABEL_%zu", i);

        struct str name =
            names ? json_str(json_object_get(names, unnamed + strlen("LABEL_"))) : str_of(unnamed);
        char *copy = loader_alloc(l, name.length + 1, 1);

        if (name.length == 0)
            field_reject(config, "id2label", "has no name for label %zu", i);
        self->labels[i] = copy ? memcpy(copy, name.data, name.length) : NULL;
    }
    return config->ok && loader_check(l, config->err);
}

bool sequence_classifier_load(struct model *model, const struct model_files *files,
                              struct fields *settings, struct error *err)
{
    struct sequence_classifier *self = model->self;
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);

    if (!settings->ok || !loader_check(model->loader, err) ||
        !architectures_load(&self->body, &config, model->loader, &model->limits) ||
        !read_labels(self, &config, model->loader) ||
        !classifier_head_load(&self->head, &self->body, self->label_count, &config,
                              &model->limits) ||
        !encoder_tokenizer_load(model, files->path, &self->body, &self->tokens, err))
        return false;

    size_t width = self->body.shape.width, most = self->body.longest;
    size_t usual = min_size(self->body.shape.positions, most);

    model->limits.floats_per_token += 1; /* segment ids */
    model->traits = (struct traits){
        .max_options = MAX_OPTIONS,
        .feature_count = 2 * width,
        .longest_path = field_size_or(settings, "max_tokens", 32, most, usual),
        .values_per_sequence = (width + self->label_count) * width,
    };
    snprintf(model->traits.variant, sizeof model->traits.variant, "max_tokens=%zu",
             model->traits.longest_path);
    return settings->ok;
}

bool sequence_classifier_warm(struct model *model, struct error *err)
{
    const struct sequence_classifier *self = model->self;

    (void)err;
    encoder_warm(model->pass, &self->body, model->limits.tokens);
    return true;
}

size_t sequence_classifier_overhead(const struct model *model, const struct token_run *second)
{
    const struct sequence_classifier *self = model->self;

    return 2 + (second ? self->tokens.is_roberta + second->count + 1 : 0);
}

/* A sequence's detail is the number of tokens up to its first separator, inclusive. */
bool sequence_classifier_add(const struct model *model, struct window window,
                             const struct token_run *second, struct plan *plan, struct arena *arena,
                             struct error *err)
{
    static const uint32_t first = 0;
    const struct sequence_classifier *self = model->self;
    const struct encoder_tokens *tokens = &self->tokens;
    struct token_run parts[] = {{&tokens->cls, 1, .marks = &first, .mark_count = 1},
                                token_run_of(window.ids, window.count),
                                token_run_of(&tokens->sep, 1),
                                token_run_of(&tokens->sep, tokens->is_roberta),
                                second ? *second : (struct token_run){0},
                                token_run_of(&tokens->sep, 1)};
    size_t first_text = window.count + 2, floats = model->traits.feature_count + self->label_count;
    struct sequence *sequence =
        plan_add(plan, parts, second ? COUNT_OF(parts) : 3, floats, arena, err);

    if (sequence)
        sequence->detail = arena_copy(arena, &first_text, 1, sizeof first_text, err);
    return sequence && sequence->detail;
}

static size_t first_text_length(const struct sequence *sequence)
{
    return *(const size_t *)sequence->detail;
}

static const uint32_t *segment_ids(struct pass *p, const struct batch *batch,
                                   const struct sequence *const *sequences)
{
    uint32_t *ids = pass_alloc(p, batch->token_count, sizeof *ids);

    for (size_t i = 0; i < batch->span_count; i++)
        for (size_t j = 0; j < batch->spans[i].length; j++)
            ids[batch->spans[i].first + j] = j >= first_text_length(sequences[i]);
    return ids;
}

void sequence_classifier_run(const struct model *model, const struct batch *batch,
                             const struct sequence *const *sequences)
{
    const struct sequence_classifier *self = model->self;
    struct pass *p = model->pass;
    struct encoder_input input = {batch, classifier_head_rows(&self->head),
                                  self->tokens.is_roberta ? NULL
                                                          : segment_ids(p, batch, sequences)};
    struct activations a = encoder_forward(p, &self->body, input);
    struct classified out = classifier_head_forward(p, &self->head, &a, batch);
    size_t width = out.pooled.cols;

    for (size_t i = 0; i < batch->span_count; i++) {
        float *output = sequences[i]->output;

        ops_fetch(p, mat_of(output, 1, width), mat_rows(out.pooled, i, 1));
        ops_mean_rows(p, output + width,
                      mat_rows(activations_values(&a), batch->spans[i].first,
                               first_text_length(sequences[i])));
        ops_fetch(p, mat_of(output + 2 * width, 1, out.logits.cols), mat_rows(out.logits, i, 1));
    }
}

double sequence_classifier_log_mass(const float *logits, size_t count, const bool *chosen,
                                    bool wanted)
{
    double top = -INFINITY, sum = 0;

    for (size_t i = 0; i < count; i++)
        top = chosen[i] == wanted ? fmax(top, logits[i]) : top;
    for (size_t i = 0; i < count; i++)
        sum += chosen[i] == wanted ? exp(logits[i] - top) : 0;
    return top + log(sum);
}
