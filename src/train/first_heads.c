#include "train/first_heads.h"

#include "base/numbers.h"
#include "learn/train.h"

#include <math.h>

/* What a cosine is multiplied by, as in the embedding family. */
static const float SIMILARITY_SCALE = 20;

/* The root mean square of the lengths of a head's rows, at most, when training starts. */
static const double LONGEST_HEAD = 8;

/* Sets [examples, width]: for each training row, the mean of its windows' vectors. */
static bool embed_rows(float *features, struct network *net, const struct token_rows *rows,
                       void (*progress)(const char *label, uint64_t done, uint64_t total),
                       struct error *err)
{
    const char *label = "reading the rows";
    size_t examples = rows->dataset->example_count, count = 0;

    for (size_t e = 0; e < examples; e++)
        count += rows->each[e].window_count;

    CLEANUP(mem) struct window *windows = mem_alloc(count, sizeof *windows, err);
    CLEANUP(mem) size_t *owners = mem_alloc(count, sizeof *owners, err);

    if (!windows || !owners)
        return false;
    count = 0;
    for (size_t e = 0; e < examples; e++)
        for (size_t w = 0; rows->uses[e] == USE_TRAIN && w < rows->each[e].window_count; w++) {
            windows[count] = rows->each[e].windows[w];
            owners[count++] = e;
        }
    for (size_t first = 0, taken; first < count; first += taken) {
        progress(label, owners[first], examples);
        taken = network_fit(net, windows + first, count - first);
        if (!network_forward(net, windows + first, taken, NULL, NULL, err))
            return false;
        for (size_t i = 0; i < taken; i++) {
            size_t e = owners[first + i];

            for (size_t j = 0; j < net->width; j++)
                features[e * net->width + j] +=
                    net->vectors[i * net->width + j] / (float)rows->each[e].window_count;
        }
    }
    progress(label, examples, examples);
    return true;
}

static void write_text(struct buffer *out, const struct content *content)
{
    buffer_add(out, content->text);
}

static bool embed_options(float *weights, struct network *net, const struct question *question,
                          struct error *err)
{
    for (size_t k = 0; k < question->option_count; k++) {
        CLEANUP(buffer) struct buffer text = {0};
        CLEANUP(tokens) struct tokens tokens = {0};
        int32_t none = 0;

        wording_write_option(&text, question, k, write_text);
        if (!buffer_check(&text, err) ||
            !tuned_reader_encode(net->reader, &(struct content){.text = buffer_str(&text)},
                                 net->reader->room, &tokens, err))
            return false;

        struct window window = {tokens.ids ? tokens.ids : &none,
                                min_size(tokens.count, net->reader->room)};

        if (!network_forward(net, &window, 1, NULL, NULL, err))
            return false;
        for (size_t j = 0; j < net->width; j++)
            *weights++ = SIMILARITY_SCALE * net->vectors[j];
    }
    return true;
}

/* One question's rows of the heads. */
struct question_head {
    size_t topic, width;
    float *weights, *biases;
    bool is_blank;
};

/* The evidence has no state, so that the fit weighs no words and no fields. */
static struct observation *observe(size_t *count, const struct question_head *head,
                                   const struct token_rows *rows, const float *features,
                                   struct arena *arena, struct error *err)
{
    const struct topic *topic = &rows->dataset->topics[head->topic];
    size_t options = topic->question.option_count;
    struct observation *seen = arena_alloc(arena, topic->count, sizeof *seen, err);
    struct evidence *evidence = arena_alloc(arena, topic->count, sizeof *evidence, err);
    float *logits = arena_alloc(arena, topic->count, options * sizeof *logits, err);

    if (!seen || !evidence || !logits)
        return NULL;
    for (const struct sample *s = topic->samples; s < topic->samples + topic->count; s++) {
        const float *vector = features + s->example * head->width;

        if (rows->uses[s->example] != USE_TRAIN)
            continue;
        for (size_t k = 0; k < options; k++)
            logits[k] = (float)dot(head->weights + k * head->width, vector, head->width);
        *evidence = (struct evidence){
            &topic->question, json_null(),
            .views = {{VIEW_PRESENT, logits, vector, head->width, 1, .mute = head->is_blank}}};
        seen[(*count)++] = (struct observation){
            s->example, s->label, rows->dataset->examples[s->example].mark, evidence++};
        logits += options;
    }
    *count = observations_sort(seen, *count);
    return seen;
}

static bool fit_head(const struct question_head *head, const struct token_rows *rows,
                     const float *features, size_t threads, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct identity model = {.feature_count = head->width};
    struct training training = {.question = &rows->dataset->topics[head->topic].question,
                                .models = &model,
                                .model_count = 1,
                                .share = 1,
                                .threads = threads};
    struct trained trained;

    training.rows = observe(&training.count, head, rows, features, &arena, err);
    if (!training.rows || training.count < FEWEST_ROWS)
        return training.rows;
    if (!train(&trained, &training, &arena, err))
        return false;

    const struct view_fit *fit = &trained.fit.views[0];

    for (size_t k = 0; k < training.question->option_count; k++) {
        head->biases[k] = fit->bias ? fit->bias[k] : 0;
        for (size_t i = k * head->width; i < (k + 1) * head->width; i++)
            head->weights[i] = (float)fit->scale * head->weights[i] +
                               (fit->feature_weights ? fit->feature_weights[i] : 0);
    }
    return true;
}

bool first_heads_fit(struct network *net, const struct token_rows *rows, bool embeds,
                     size_t threads,
                     void (*progress)(const char *label, uint64_t done, uint64_t total),
                     struct error *err)
{
    const struct dataset *dataset = rows->dataset;
    CLEANUP(mem)
    float *features = mem_alloc(dataset->example_count, net->width * sizeof *features, err);

    if (!features || !embed_rows(features, net, rows, progress, err))
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++) {
        const struct question *question = &dataset->topics[t].question;
        struct question_head head = {
            t, net->width, net->heads[HEAD_WEIGHT].values + rows->first_outputs[t] * net->width,
            net->heads[HEAD_BIAS].values + rows->first_outputs[t],
            .is_blank = !embeds || question->type == QUESTION_NOUL};

        if ((!head.is_blank && !embed_options(head.weights, net, question, err)) ||
            !fit_head(&head, rows, features, threads, err))
            return false;
    }
    return true;
}

double first_heads_shrink(struct network *net, const struct token_rows *rows)
{
    double least = 1;

    for (size_t t = 0; t < rows->dataset->topic_count; t++) {
        size_t options = rows->dataset->topics[t].question.option_count;
        size_t first = rows->first_outputs[t], count = options * net->width;
        float *weights = net->heads[HEAD_WEIGHT].values + first * net->width;
        double length = sqrt(dot(weights, weights, count) / (double)options);
        float scale = (float)(LONGEST_HEAD / fmax(length, LONGEST_HEAD));

        for (size_t i = 0; i < count; i++)
            weights[i] *= scale;
        for (size_t k = first; k < first + options; k++)
            net->heads[HEAD_BIAS].values[k] *= scale;
        least = fmin(least, scale);
    }
    return least;
}
