/* Classifiers with fixed labels. They read no question, so the settings say which labels answer
 * which question:
 *
 *     "questions": {"rude": ["insult", "obscene"], "mood": {"up": "POSITIVE", "down": "NEGATIVE"}}
 *
 * All questions share one sequence. */
#include "api/dumps.h"
#include "family/sequence_classifier.h"

#include <math.h>
#include <stdio.h>

struct classifier {
    struct sequence_classifier net;
    bool multi_label;  /* each label has its own sigmoid; else they share a softmax */
    json_t *questions; /* the setting, or NULL */
};

/* Marks a label, or a list of them. False if there is none, or one is not the model's. */
static bool choose_labels(const struct classifier *self, const json_t *names, bool *chosen)
{
    size_t count = json_is_array(names) ? json_array_size(names) : 1;

    for (size_t i = 0; i < count; i++) {
        struct str name = json_str(json_is_array(names) ? json_array_get(names, i) : names);
        size_t label = 0;

        while (label < self->net.label_count && !str_is(name, self->net.labels[label]))
            label++;
        if (label == self->net.label_count)
            return false;
        if (chosen)
            chosen[label] = true;
    }
    return count > 0;
}

static bool refuse_question(const struct classifier *self, const struct question *question,
                            struct error *err)
{
    CLEANUP(buffer) struct buffer known = {0};
    const char *id;
    const json_t *labels;

    json_object_foreach (self->questions, id, labels)
        buffer_printf(&known, "%s%s", known.length > 0 ? ", " : "", id);
    return buffer_check(&known, err) &&
           fail(err, ERR_REQUEST,
                "question \"%.*s\" is not mapped to this classifier's labels: add its id to the "
                "model's \"questions\" setting, which has %s",
                STR_BRIEF(question->id), known.length > 0 ? known.data : "none");
}

/* Fills in `chosen`, [options, labels]. Of a noul, only "yes" has labels. */
static bool map_question(const struct classifier *self, const struct question *question,
                         bool *chosen, struct error *err)
{
    const json_t *mapping =
        json_object_getn(self->questions, question->id.data, question->id.length);
    size_t labels = self->net.label_count;

    if (!mapping)
        return refuse_question(self, question, err);
    if (json_is_object(mapping) == (question->type == QUESTION_NOUL))
        return fail(
            err, ERR_REQUEST, "question \"%.*s\" is mapped to this classifier's labels as %s",
            STR_BRIEF(question->id), json_is_object(mapping) ? "a choice or a score" : "a noul");
    if (question->type == QUESTION_NOUL)
        return choose_labels(self, mapping, chosen + NOUL_YES * labels);
    for (size_t i = 0; i < question->option_count; i++) {
        struct str name = question->options[i].name;

        if (!choose_labels(self, json_object_getn(mapping, name.data, name.length),
                           chosen + i * labels))
            return fail(err, ERR_REQUEST,
                        "question \"%.*s\": the option \"%.*s\" is not mapped to this classifier's "
                        "labels",
                        STR_BRIEF(question->id), STR_BRIEF(name));
    }
    return true;
}

static bool classifier_room(const struct model *model, struct query *queries, size_t count,
                            struct arena *arena, struct error *err)
{
    const struct classifier *self = model->self;

    for (struct query *query = queries; query < queries + count; query++) {
        const struct question *question = query->question;
        bool *chosen = query->prompt =
            arena_alloc(arena, question->option_count * self->net.label_count, sizeof *chosen, err);

        if (!chosen ||
            (!sequences_is_sample(question) && !map_question(self, question, chosen, err)))
            return false;
        for (size_t k = 0; sequences_is_sample(question) && k < question->option_count; k++)
            chosen[k * self->net.label_count + k % self->net.label_count] = true;
        query_fit(query, sequence_classifier_overhead(model, NULL), model->traits.longest_path);
    }
    return true;
}

static bool classifier_plan(const struct model *model, struct window window, struct plan *plan,
                            struct arena *arena, struct error *err)
{
    return plan_reserve(plan, 1, arena, err) &&
           sequence_classifier_add(model, window, NULL, plan, arena, err);
}

/* Labels that exclude each other add up. Of labels that do not, the likeliest counts. */
static double logit_of(const struct classifier *self, const float *logits, const bool *chosen)
{
    double top = -INFINITY;

    if (!self->multi_label)
        return sequence_classifier_log_mass(logits, self->net.label_count, chosen, true);
    for (size_t i = 0; i < self->net.label_count; i++)
        top = chosen[i] ? fmax(top, logits[i]) : top;
    return top;
}

/* The odds that the model's own answer is that none of the options applies. */
static double odds_of_no_option(const struct classifier *self, const float *logits,
                                const bool *chosen, const struct reading *reading, size_t options)
{
    size_t labels = self->net.label_count;
    double best = -INFINITY, bar = self->multi_label ? 0 : -INFINITY;

    for (size_t i = 0; i < options; i++)
        best = fmax(best, reading->logits[i]);
    for (size_t label = 0; !self->multi_label && label < labels; label++) {
        bool is_offered = false;

        for (size_t i = 0; i < options; i++)
            is_offered |= chosen[i * labels + label];
        bar = is_offered ? bar : fmax(bar, logits[label]);
    }
    return exp(bar - best);
}

static void classifier_read(const struct model *model, const struct plan *plan, size_t index,
                            struct reading *out)
{
    const struct classifier *self = model->self;
    const struct question *question = plan->queries[index]->question;
    const bool *chosen = plan->queries[index]->prompt;
    const float *output = plan->sequences[0].output, *logits = output + model->traits.feature_count;
    size_t labels = self->net.label_count;

    if (out->features)
        memcpy(out->features, output, model->traits.feature_count * sizeof *output);
    if (question->type == QUESTION_NOUL) {
        chosen += NOUL_YES * labels;
        out->logits[NOUL_YES] = (float)logit_of(self, logits, chosen);
        out->logits[NOUL_NO] =
            self->multi_label ? 0
                              : (float)sequence_classifier_log_mass(logits, labels, chosen, false);
        return;
    }
    for (size_t i = 0; i < question->option_count; i++)
        out->logits[i] = (float)logit_of(self, logits, chosen + i * labels);
    out->off_format_odds = odds_of_no_option(self, logits, chosen, out, question->option_count);
    if (out->off_format_odds > 1)
        out->reasons |= REASON_BIT(REASON_OFF_FORMAT);
}

static void reject_mapping(const struct classifier *self, struct fields *questions, const char *id)
{
    CLEANUP(buffer) struct buffer labels = {0};

    for (size_t i = 0; i < self->net.label_count; i++)
        buffer_printf(&labels, "%s%s", i > 0 ? ", " : "", self->net.labels[i]);
    questions->ok = questions->ok && buffer_check(&labels, questions->err);
    field_reject(questions, id,
                 "must be a label, a list of labels, or an object with those for each option. The "
                 "model's labels are %s",
                 buffer_str(&labels).data);
}

static bool check_mappings(const struct classifier *self, struct error *err)
{
    struct fields f = fields_of(self->questions, "the setting \"questions\"", ERR_INPUT, err);
    const char *id, *option;
    json_t *mapping, *names;

    json_object_foreach (self->questions, id, mapping) {
        bool known = json_is_object(mapping) || choose_labels(self, mapping, NULL);

        json_object_foreach (mapping, option, names)
            known = known && choose_labels(self, names, NULL);
        if (!known)
            reject_mapping(self, &f, id);
        if (!self->multi_label && json_array_size(mapping) >= self->net.label_count)
            field_reject(&f, id, "must leave a label for \"no\"");
    }
    return f.ok;
}

static bool describe_variant(struct model *model, struct error *err)
{
    const struct classifier *self = model->self;
    char *variant = model->traits.variant;
    CLEANUP(buffer) struct buffer text = {0};
    struct digest digest;

    if (self->questions)
        dumps_value(&text, self->questions);
    if (!buffer_check(&text, err))
        return false;

    struct sha256 hash = sha256_begin();

    sha256_add_field(&hash, buffer_str(&text));
    if (!sha256_end(&hash, &digest, err))
        return false;
    snprintf(variant + strlen(variant), sizeof model->traits.variant - strlen(variant),
             " questions=%.16s", digest.hex);
    return true;
}

static bool classifier_load(struct model *model, const struct model_files *files, struct error *err)
{
    static const char *const kinds[] = {"single_label_classification", "multi_label_classification",
                                        NULL};
    struct classifier *self = model->self = loader_alloc(model->loader, 1, sizeof *self);
    struct fields settings = fields_of(files->settings, "a classifier's settings", ERR_INPUT, err);
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);

    fields_allow(&settings, (const char *const[]){"max_tokens", "questions", NULL});
    if (!sequence_classifier_load(model, files, &settings, err))
        return false;
    model->traits.fixed_outputs = self->net.label_count;
    self->multi_label =
        field_choice_or(&config, "problem_type", kinds, 0) == 1 || self->net.label_count == 1;
    self->questions = json_incref(field_object(&settings, "questions"));
    return config.ok && settings.ok && check_mappings(self, err) && describe_variant(model, err);
}

static void classifier_unload(struct model *model)
{
    const struct classifier *self = model->self;

    json_decref(self->questions);
}

const struct family family_classifier = {
    .name = "classifier",
    .recognises = sequence_classifier_recognises,
    .load = classifier_load,
    .warm = sequence_classifier_warm,
    .unload = classifier_unload,
    .encode = sequences_encode_lines,
    .room = classifier_room,
    .plan = classifier_plan,
    .run = sequence_classifier_run,
    .read = classifier_read,
};
