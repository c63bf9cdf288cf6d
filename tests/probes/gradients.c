/* gradients train FOLDER JOB OUT  runs the job's batches forward and back, and writes to OUT, as
 *                                 f32, each batch's states and then each trained tensor's gradient
 *                                 or, if the job has "adamw", its values. Prints their names.
 * gradients starve FOLDER JOB     opens it with each allocation failing in turn
 *
 * JOB is a JSON file. The loss is the sum of each state times a weight from weight_at(). */
#include "base/host.h"
#include "net/trainable.h"

#include <assert.h>
#include <stdio.h>

enum { MOST = 4096 };

struct job_batch {
    int32_t tokens[MOST];
    uint32_t segments[MOST], marks[MOST];
    struct span spans[MOST];
    struct batch batch;
};

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static struct encoder_input read_batch(struct job_batch *b, const json_t *given)
{
    const json_t *marks = json_object_get(given, "marks"), *sequence, *value;
    const json_t *segments = json_object_get(given, "segments");
    size_t i, j;

    b->batch = (struct batch){.tokens = b->tokens, .spans = b->spans, .marks = b->marks};
    json_array_foreach (json_object_get(given, "sequences"), i, sequence) {
        b->spans[b->batch.span_count++] =
            (struct span){b->batch.token_count, json_array_size(sequence)};
        json_array_foreach (sequence, j, value)
            b->tokens[b->batch.token_count++] = (int32_t)json_integer_value(value);
    }
    json_array_foreach (marks, i, value)
        b->marks[b->batch.mark_count++] = (uint32_t)json_integer_value(value);
    json_array_foreach (segments, i, value)
        b->segments[i] = (uint32_t)json_integer_value(value);
    return (struct encoder_input){&b->batch, marks ? MARKED_ROWS : ALL_ROWS,
                                  segments ? b->segments : NULL};
}

static float weight_at(size_t row, size_t col)
{
    return (float)((row * 31 + col * 17 + row * col) % 101) / 50 - 1;
}

static void write_floats(FILE *out, const float *values, size_t count)
{
    size_t written = fwrite(values, sizeof *values, count, out);

    assert(written == count);
}

static bool run_batch(struct trainable *t, const json_t *given, FILE *out, struct error *err)
{
    static struct job_batch b;
    struct mat states;

    if (!trainable_forward(t, read_batch(&b, given), (uint64_t)number(given, "seed"), &states, err))
        return false;
    for (size_t row = 0; row < states.rows; row++) {
        write_floats(out, mat_row(states, row), states.cols);
        for (size_t col = 0; col < states.cols; col++)
            mat_row(states, row)[col] = weight_at(row, col);
    }
    trainable_backward(t, states);
    return true;
}

static void step(struct engine *engine, struct trained_tensors tensors, const json_t *given,
                 size_t count)
{
    struct adamw settings = {count,
                             (float)number(given, "rate"),
                             0.9f,
                             0.999f,
                             (float)number(given, "epsilon"),
                             (float)number(given, "weight_decay"),
                             (float)number(given, "max_norm")};

    adamw_step(engine, &settings, &tensors, 1);
}

static void print_report(const struct trainable *t, size_t planned)
{
    struct trained_tensors tensors = trainable_tensors(t);
    json_t *trained = json_object(), *listed = json_array();
    CLEANUP(json)
    json_t *report =
        json_pack("{so so sI sI}", "trained", trained, "listed", listed, "planned_bytes",
                  (json_int_t)planned, "peak_bytes", (json_int_t)host_resident_peak());

    for (const struct trained_tensor *x = tensors.items; x < tensors.items + tensors.count; x++)
        json_object_set_new(trained, x->name,
                            json_pack(x->rank == 2 ? "[II]" : "[I]", (json_int_t)x->shape[0],
                                      (json_int_t)x->shape[1]));
    for (const struct parameter *p = trainable_encoder(t)->parameters.last; p; p = p->previous)
        json_array_append_new(listed, json_string(p->tensor->name));
    json_dumpf(report, stdout, 0);
}

static bool train(const char *folder, struct engine *engine,
                  const struct trainable_options *options, const json_t *job, FILE *out,
                  struct error *err)
{
    CLEANUP(trainable) struct trainable *t = trainable_open(folder, engine, options, err);
    const json_t *adamw = json_object_get(job, "adamw"), *given;
    size_t planned, i;

    if (!t || !trainable_memory(folder, engine, options, &planned, err))
        return false;

    struct trained_tensors tensors = trainable_tensors(t);
    size_t allocations = mem_allocations();
    json_array_foreach (json_object_get(job, "batches"), i, given) {
        if (!run_batch(t, given, out, err))
            return false;
        if (adamw)
            step(engine, tensors, adamw, i + 1);
    }
    assert(mem_allocations() == allocations);
    for (const struct trained_tensor *x = tensors.items; x < tensors.items + tensors.count; x++)
        write_floats(out, adamw ? x->values : x->gradient, x->count);
    print_report(t, planned);
    return true;
}

static void starve(const char *folder, struct engine *engine,
                   const struct trainable_options *options)
{
    size_t live = mem_live_blocks();
    bool opened = false;

    for (long allowed = 0; !opened; allowed++) {
        struct error err = {0};

        mem_fail_after(allowed, true);
        struct trainable *t = trainable_open(folder, engine, options, &err);
        mem_fail_after(-1, false);
        opened = t;
        trainable_destroy(t);
        assert((opened || err.kind == ERR_MEMORY) && mem_live_blocks() == live);
    }
}

static bool run(char **argv, struct error *err)
{
    CLEANUP(json) json_t *job = json_read(argv[3], ERR_INPUT, err);
    struct engine_options threads = {(size_t)number(job, "threads")};
    CLEANUP(engine) struct engine *engine = job ? engine_create(&threads, err) : NULL;
    struct trainable_options options = {
        .tokens = (size_t)number(job, "tokens"),
        .frozen_layers = (size_t)number(job, "frozen_layers"),
        .dropout = (float)number(job, "dropout"),
        .config = json_object_get(job, "config"),
        .prefix = json_string_value(json_object_get(job, "prefix")),
    };

    if (!engine ||
        !precision_from_name(json_str(json_object_get(job, "precision")).data, &options.precision))
        return false;
    if (strcmp(argv[1], "starve") == 0) {
        starve(argv[2], engine, &options);
        return true;
    }

    FILE *out = fopen(argv[4], "wb");
    assert(out);
    bool ok = train(argv[2], engine, &options, job, out, err);
    return fclose(out) == 0 && ok;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: gradients train|starve FOLDER JOB [OUT]"};

    json_setup();
    if (argc >= 4 && run(argv, &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
