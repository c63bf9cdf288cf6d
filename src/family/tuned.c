/* All questions share one sequence. The features are the state's unit vector. */
#include "family/tuned.h"

#include "base/numbers.h"
#include "family/wording.h"
#include "net/architectures.h"
#include "text/lower_case.h"

#include <math.h>

struct tuned {
    struct encoder body;
    struct tuned_reader reader;
    const float *weights, *biases;
};

static bool encode_text(const struct tuned_reader *reader, struct str text, size_t limit,
                        struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer lowered = {0};

    if (reader->file.reading.lower_case) {
        lower_case(text, &lowered);
        text = buffer_str(&lowered);
    }
    return buffer_check(&lowered, err) &&
           tokenizer_encode(reader->tokenizer, text, limit, out, err);
}

bool tuned_reader_encode(const struct tuned_reader *reader, const struct content *state,
                         size_t limit, struct tokens *out, struct error *err)
{
    CLEANUP(buffer) struct buffer lines = {0};

    if (!reader->file.reading.json_as_lines || json_is_string(state->json))
        return encode_text(reader, state->text, limit, out, err);
    wording_write_content(&lines, state);
    return buffer_check(&lines, err) && encode_text(reader, buffer_str(&lines), limit, out, err);
}

static bool write_frame(struct tuned_reader *reader, const struct encoder_tokens *special,
                        struct error *err)
{
    const struct tuned_reading *reading = &reader->file.reading;
    CLEANUP(tokens) struct tokens prefix = {0}, hypothesis = {0};
    CLEANUP(token_writer)
    struct token_writer s = token_writer_begin(reader->tokenizer, reading->max_tokens, err);

    if (!encode_text(reader, reading->prefix, reading->max_tokens, &prefix, err) ||
        !encode_text(reader, reading->hypothesis, reading->max_tokens, &hypothesis, err))
        return false;
    if (reading->pooling == POOLING_CLS)
        token_writer_mark(&s);
    token_writer_token(&s, special->cls);
    token_writer_tokens(&s, prefix.ids, prefix.count);
    if (!token_writer_end(&s, &reader->opening, &reader->arena))
        return false;
    token_writer_token(&s, special->sep);
    if (hypothesis.count > 0) {
        if (special->is_roberta)
            token_writer_token(&s, special->sep);
        else
            reader->second_segment = hypothesis.count + 1;
        for (size_t i = 0; i <= hypothesis.count; i++) {
            if (reading->pooling == POOLING_MEAN)
                token_writer_mark(&s);
            token_writer_token(&s, i < hypothesis.count ? hypothesis.ids[i] : special->sep);
        }
    }
    return token_writer_end(&s, &reader->closing, &reader->arena);
}

bool tuned_reader_load(struct tuned_reader *out, const char *folder, const struct encoder *body,
                       struct error *err)
{
    const struct tuned_reading *reading = &out->file.reading;
    struct model holder = {0};
    struct encoder_tokens special = {0};
    bool ok = tuned_file_read(&out->file, folder, err) &&
              encoder_tokenizer_load(&holder, folder, body, &special, err);

    out->tokenizer = holder.tokenizer;
    if (!ok || !write_frame(out, &special, err))
        return false;
    if (reading->max_tokens > body->longest || tuned_overhead(out) > reading->max_tokens / 2)
        return fail(err, ERR_MODEL,
                    "%s/" TUNED_FILE ": \"max_tokens\" must be at most %zu, and more than twice "
                    "the tokens of \"prefix\" and \"hypothesis\"",
                    folder, body->longest);
    out->room = reading->max_tokens - tuned_overhead(out);
    return true;
}

void tuned_reader_cleanup(struct tuned_reader *reader)
{
    tuned_file_cleanup(&reader->file);
    tokenizer_destroy(reader->tokenizer);
    arena_cleanup(&reader->arena);
}

static size_t marks_in_a_span(const struct tuned_reader *reader)
{
    return reader->opening.mark_count + reader->closing.mark_count;
}

struct encoder_input tuned_input(const struct tuned_reader *reader, const struct batch *batch,
                                 uint32_t *segments)
{
    struct encoder_input input = {batch, marks_in_a_span(reader) > 0 ? MARKED_ROWS : ALL_ROWS};

    if (reader->second_segment == 0)
        return input;
    for (const struct span *span = batch->spans; span < batch->spans + batch->span_count; span++)
        for (size_t i = 0; i < span->length; i++)
            segments[span->first + i] = span->length - i <= reader->second_segment;
    input.segments = segments;
    return input;
}

struct mat tuned_span_states(const struct tuned_reader *reader, struct mat states,
                             const struct batch *batch, size_t span)
{
    size_t marks = marks_in_a_span(reader);

    return marks > 0 ? mat_rows(states, span * marks, marks)
                     : mat_rows(states, batch->spans[span].first, batch->spans[span].length);
}

double tuned_make_unit(float *vector, size_t width)
{
    double length = fmax(sqrt(dot(vector, vector, width)), 1e-12);

    for (size_t i = 0; i < width; i++)
        vector[i] = (float)(vector[i] / length);
    return length;
}

const struct tuned_file *tuned_file_of(const struct model *model)
{
    const struct tuned *self = model->self;

    return model->family == &family_tuned ? &self->reader.file : NULL;
}

static bool tuned_encode(const struct model *model, const struct content *state, size_t limit,
                         struct tokens *out, struct error *err)
{
    const struct tuned *self = model->self;

    return tuned_reader_encode(&self->reader, state, limit, out, err);
}

/* A query's prompt is the output of each of its options. */
static bool tuned_room(const struct model *model, struct query *queries, size_t count,
                       struct arena *arena, struct error *err)
{
    const struct tuned *self = model->self;

    for (struct query *query = queries; query < queries + count; query++) {
        const struct question *question = query->question;
        size_t *outputs = query->prompt =
            arena_alloc(arena, question->option_count, sizeof *outputs, err);

        for (size_t k = 0; outputs && k < question->option_count; k++)
            outputs[k] = k % self->reader.file.outputs; /* for a sample */
        if (!outputs || (!sequences_is_sample(question) &&
                         !tuned_file_match(&self->reader.file, question, outputs, err)))
            return false;
        query_fit(query, tuned_overhead(&self->reader), model->traits.longest_path);
    }
    return true;
}

static bool tuned_plan(const struct model *model, struct window window, struct plan *plan,
                       struct arena *arena, struct error *err)
{
    const struct tuned *self = model->self;
    const struct tuned_reader *reader = &self->reader;
    struct token_run parts[] = {reader->opening, token_run_of(window.ids, window.count),
                                reader->closing};

    return plan_reserve(plan, 1, arena, err) &&
           plan_add(plan, parts, COUNT_OF(parts), self->body.shape.width, arena, err);
}

static void tuned_run(const struct model *model, const struct batch *batch,
                      const struct sequence *const *sequences)
{
    const struct tuned *self = model->self;
    uint32_t *segments = pass_alloc(model->pass, batch->token_count, sizeof *segments);
    struct encoder_input input = tuned_input(&self->reader, batch, segments);
    struct mat states = encoder_forward(model->pass, &self->body, input).x;

    for (size_t i = 0; i < batch->span_count; i++)
        ops_mean_rows(model->pass, sequences[i]->output,
                      tuned_span_states(&self->reader, states, batch, i));
    pass_wait(model->pass);
    for (size_t i = 0; i < batch->span_count; i++)
        tuned_make_unit(sequences[i]->output, states.cols);
}

static void tuned_read(const struct model *model, const struct plan *plan, size_t index,
                       struct reading *out)
{
    const struct tuned *self = model->self;
    const size_t *outputs = plan->queries[index]->prompt;
    const float *vector = plan->sequences[0].output;
    size_t width = self->body.shape.width;

    for (size_t k = 0; k < plan->queries[index]->question->option_count; k++)
        out->logits[k] = (float)(self->biases[outputs[k]] +
                                 dot(self->weights + outputs[k] * width, vector, width));
    if (out->features)
        memcpy(out->features, vector, width * sizeof *vector);
}

static bool tuned_load(struct model *model, const struct model_files *files, struct error *err)
{
    struct tuned *self = model->self = loader_alloc(model->loader, 1, sizeof *self);
    struct fields config = fields_of(files->config, "config.json", ERR_MODEL, err);
    struct fields settings = fields_of(files->settings, "a tuned model's settings", ERR_INPUT, err);
    CLEANUP(tuned_file) struct tuned_file first_look = {0}; /* a later version may have any body */

    fields_allow(&settings, (const char *const[]){NULL});
    if (!settings.ok || !loader_check(model->loader, err) ||
        !tuned_file_read(&first_look, files->path, err) ||
        !architectures_load(&self->body, &config, model->loader, &model->limits) ||
        !tuned_reader_load(&self->reader, files->path, &self->body, err))
        return false;

    size_t width = self->body.shape.width, outputs = self->reader.file.outputs;

    model->tokenizer = self->reader.tokenizer;
    model->limits.floats_per_token += 1; /* segment ids */
    model->traits = (struct traits){.max_options = MAX_OPTIONS,
                                    .feature_count = width,
                                    .fixed_outputs = outputs,
                                    .longest_path = self->reader.file.reading.max_tokens};
    loader_scope(model->loader, "%s", "");
    self->weights = loader_floats(model->loader, TUNED_HEAD_WEIGHT, outputs * width);
    self->biases = loader_floats(model->loader, TUNED_HEAD_BIAS, outputs);
    return loader_check(model->loader, err);
}

static bool tuned_warm(struct model *model, struct error *err)
{
    const struct tuned *self = model->self;

    (void)err;
    encoder_warm(model->pass, &self->body, model->limits.tokens);
    return true;
}

static void tuned_unload(struct model *model)
{
    struct tuned *self = model->self;

    model->tokenizer = NULL; /* it is the reader's */
    tuned_reader_cleanup(&self->reader);
}

static bool tuned_recognises(const struct model_files *files)
{
    return tuned_is_folder(files->path);
}

const struct family family_tuned = {
    .name = "tuned",
    .recognises = tuned_recognises,
    .load = tuned_load,
    .warm = tuned_warm,
    .unload = tuned_unload,
    .encode = tuned_encode,
    .room = tuned_room,
    .plan = tuned_plan,
    .run = tuned_run,
    .read = tuned_read,
};
