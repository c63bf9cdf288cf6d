/* Natural language inference. An option becomes a hypothesis or two, and the model says of each
 * whether the state entails it:
 *
 *     [CLS] STATE [SEP] HYPOTHESIS [SEP]
 *
 * No option sees another, so their order cannot matter. The features are the mean of those of a
 * question's sequences. */
#include "base/numbers.h"
#include "family/alternatives.h"
#include "family/hypotheses.h"
#include "family/sequence_classifier.h"

#include <math.h>
#include <strings.h>

enum { MAX_NLI_LABELS = 3 };

struct nli {
    struct sequence_classifier classifier;
    bool entails[MAX_NLI_LABELS];
};

struct hypothesis {
    struct token_run texts[MAX_ALTERNATIVES]; /* a sequence for each */
    size_t text_count;
    size_t option;
    double weight;
};

struct nli_prompt {
    struct hypothesis *hypotheses;
    size_t count, sequence_count;
    struct hypothesis_rule *rules; /* for each option */
    bool has_unknown_tokens;
};

static bool names_entailment(const char *label)
{
    return label && strncasecmp(label, "entail", strlen("entail")) == 0;
}

/* Gives the number of hypotheses. A noul's "no" has none, and a sample pass wants one sequence. */
static size_t find_rules(struct hypothesis_rule *rules, struct wording wording,
                         const struct question *question, bool special)
{
    size_t first = question->type == QUESTION_NOUL ? NOUL_YES : 0, count = 0;
    size_t end = sequences_is_sample(question) ? 1 : question->option_count;

    for (size_t i = first; i < end; i++) {
        rules[i] = hypotheses_find(wording, question, i, special);
        count += json_object_size(rules[i].hypotheses);
    }
    return count;
}

static bool add_texts(struct nli_prompt *prompt, struct hypothesis *h, struct alternatives split,
                      const struct model *model, struct arena *arena, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(model->tokenizer, model->traits.longest_path, err);

    for (size_t i = 0; i < split.count; i++) {
        struct token_run *run = &h->texts[h->text_count++];

        buffer_clear(&text);
        buffer_add(&text, split.start);
        buffer_add(&text, split.items[i]);
        buffer_add(&text, split.end);
        token_writer_text(&s, buffer_str(&text));
        if (!buffer_check(&text, err) || !token_writer_end(&s, run, arena))
            return false;
        for (size_t j = 0; j < run->count; j++)
            prompt->has_unknown_tokens |= run->ids[j] == tokenizer_unknown(model->tokenizer);
    }
    prompt->sequence_count += split.count;
    return true;
}

static bool write_hypotheses(const struct model *model, const struct query *query,
                             struct nli_prompt *prompt, struct arena *arena, struct error *err)
{
    const struct question *question = query->question;
    struct wording wording = model->wordings.items[query->wording];
    size_t count = find_rules(prompt->rules, wording, question, true);
    const json_t *verbs = json_object_get(wording.texts, "split_lists_after");
    CLEANUP(buffer) struct buffer text = {0};

    if (count == 0) /* they are all catch-alls, and only their words can tell them apart */
        count = find_rules(prompt->rules, wording, question, false);
    prompt->hypotheses = arena_alloc(arena, count, sizeof *prompt->hypotheses, err);
    for (size_t i = 0; prompt->hypotheses && i < question->option_count; i++) {
        const char *template;
        const json_t *weight;

        json_object_foreach (prompt->rules[i].hypotheses, template, weight) {
            if (sequences_is_sample(question) && prompt->count > 0)
                break;

            struct hypothesis *h = &prompt->hypotheses[prompt->count++];

            *h = (struct hypothesis){.option = i, .weight = json_number_value(weight)};
            buffer_clear(&text);
            hypotheses_write(&text, wording, str_of(template), question, i);
            if (!buffer_check(&text, err) ||
                !add_texts(prompt, h, alternatives_of(buffer_str(&text), verbs), model, arena, err))
                return false;
        }
    }
    return prompt->hypotheses;
}

static bool nli_room(const struct model *model, struct query *queries, size_t count,
                     struct arena *arena, struct error *err)
{
    for (struct query *query = queries; query < queries + count; query++) {
        struct nli_prompt *prompt = query->prompt = arena_alloc(arena, 1, sizeof *prompt, err);
        size_t longest = 0, total = 0;

        if (!prompt)
            return false;
        prompt->rules =
            arena_alloc(arena, query->question->option_count, sizeof *prompt->rules, err);
        if (!prompt->rules || !write_hypotheses(model, query, prompt, arena, err))
            return false;
        for (size_t i = 0; i < prompt->count; i++)
            for (size_t j = 0; j < prompt->hypotheses[i].text_count; j++) {
                size_t own = sequence_classifier_overhead(model, &prompt->hypotheses[i].texts[j]);

                longest = max_size(longest, own);
                total += own;
            }
        query_fit(query, longest, model->traits.longest_path);
        query->overhead = total;
    }
    return true;
}

/* The plan's detail is the index of each query's first sequence. */
static bool nli_plan(const struct model *model, struct window window, struct plan *plan,
                     struct arena *arena, struct error *err)
{
    size_t *firsts = plan->detail = arena_alloc(arena, plan->query_count, sizeof *firsts, err);
    size_t count = 0;

    for (size_t i = 0; firsts && i < plan->query_count; i++) {
        const struct nli_prompt *prompt = plan->queries[i]->prompt;

        firsts[i] = count;
        count += prompt->sequence_count;
    }
    if (!firsts || !plan_reserve(plan, count, arena, err))
        return false;
    for (size_t i = 0; i < plan->query_count; i++) {
        const struct nli_prompt *prompt = plan->queries[i]->prompt;

        for (struct hypothesis *h = prompt->hypotheses; h < prompt->hypotheses + prompt->count; h++)
            for (size_t j = 0; j < h->text_count; j++)
                if (!sequence_classifier_add(model, window, &h->texts[j], plan, arena, err))
                    return false;
        plan_assign(plan, firsts[i], i);
    }
    return true;
}

/* With three labels, neutral counts against it as contradiction does. */
static double entailment_log_odds(const struct model *model, const struct sequence *sequence)
{
    const struct nli *nli = model->self;
    const float *logits = sequence->output + model->traits.feature_count;
    size_t count = nli->classifier.label_count;

    return sequence_classifier_log_mass(logits, count, nli->entails, true) -
           sequence_classifier_log_mass(logits, count, nli->entails, false);
}

/* Of the alternatives' mean odds. Their sum would give a longer list more chances of a false yes.
 */
static double hypothesis_log_odds(const struct model *model, const struct sequence *sequences,
                                  size_t count)
{
    double each[MAX_ALTERNATIVES], top = -INFINITY, sum = 0;

    for (size_t i = 0; i < count; i++) {
        each[i] = entailment_log_odds(model, &sequences[i]);
        top = fmax(top, each[i]);
    }
    for (size_t i = 0; i < count; i++)
        sum += exp(each[i] - top);
    return top + log(sum / (double)count);
}

static void nli_read(const struct model *model, const struct plan *plan, size_t index,
                     struct reading *out)
{
    const struct query *query = plan->queries[index];
    const struct nli_prompt *prompt = query->prompt;
    const struct sequence *sequences = plan->sequences + ((const size_t *)plan->detail)[index];

    for (size_t i = 0; i < query->question->option_count; i++)
        out->logits[i] = (float)prompt->rules[i].bias;
    for (size_t i = 0, first = 0; i < prompt->count; i++) {
        const struct hypothesis *h = &prompt->hypotheses[i];

        out->logits[h->option] +=
            (float)(h->weight * hypothesis_log_odds(model, sequences + first, h->text_count));
        first += h->text_count;
    }
    for (size_t f = 0; out->features && f < model->traits.feature_count; f++) {
        double sum = 0;

        for (size_t i = 0; i < prompt->sequence_count; i++)
            sum += sequences[i].output[f];
        out->features[f] = (float)(sum / (double)prompt->sequence_count);
    }
    if (prompt->has_unknown_tokens)
        out->reasons |= REASON_BIT(REASON_UNKNOWN_TOKENS);
}

static bool nli_load(struct model *model, const struct model_files *files, struct error *err)
{
    struct nli *nli = model->self = loader_alloc(model->loader, 1, sizeof *nli);
    struct fields settings = fields_of(files->settings, "an NLI model's settings", ERR_INPUT, err);

    fields_allow(&settings, (const char *const[]){"max_tokens", NULL});
    if (!sequence_classifier_load(model, files, &settings, err))
        return false;
    for (size_t i = 0; i < nli->classifier.label_count; i++)
        nli->entails[i] = names_entailment(nli->classifier.labels[i]);
    return true;
}

/* Two or three labels, of which one is entailment. */
static bool nli_recognises(const struct model_files *files)
{
    json_t *labels = json_object_get(files->config, "id2label");
    size_t count = json_object_size(labels), entailments = 0;
    const char *id;
    const json_t *label;

    json_object_foreach (labels, id, label)
        entailments += names_entailment(json_string_value(label));
    return sequence_classifier_recognises(files) && entailments == 1 && count >= 2 &&
           count <= MAX_NLI_LABELS;
}

const struct family family_nli = {
    .name = "nli",
    .recognises = nli_recognises,
    .load = nli_load,
    .warm = sequence_classifier_warm,
    .encode = sequences_encode_lines,
    .room = nli_room,
    .plan = nli_plan,
    .run = sequence_classifier_run,
    .read = nli_read,
};
