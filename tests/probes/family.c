/* family MODEL SETTINGS
 *
 * Reads a Jev request a line and prints, for each, what the model's family makes of it in f32: the
 * sequences of one plan, the operations and allocations of its passes, and each question's room and
 * reading. A state that is too long is cut, and a question without room is left out of the plan.
 * The line "state" prints instead what the model says of its files. Prepared weights go to
 * $PROBE_CACHE, if that is set. With $PROBE_DEVICE it runs on that GPU, in f16.
 *
 * family MODEL SETTINGS supported
 *
 * Only calls model_check_supported(). */
#include "api/jev.h"
#include "base/numbers.h"
#include "family/model.h"
#include "family/model_run.h"
#include "ops/timing.h"

#include <stdio.h>
#include <stdlib.h>

static json_t *json_of_ids(const int32_t *ids, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(ids[i]));
    return list;
}

static json_t *json_of_floats(const float *values, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_real(values[i]));
    return list;
}

static size_t allocations_of_pass(const struct model *model, const struct sequence **pass,
                                  size_t count)
{
    size_t before = mem_allocations();

    model_run(model, pass, count);
    return mem_allocations() - before;
}

/* Runs the sequences in as few passes as hold them, and lists them. */
static bool run(const struct model *model, const struct plan *plan, json_t *out,
                struct arena *arena, struct error *err)
{
    const struct sequence **pass = arena_alloc(arena, plan->sequence_count, sizeof *pass, err);
    json_t *listed = json_object_get(out, "sequences");
    struct timing timing = {0};
    size_t count = 0, tokens = 0, allocations = 0;

    pass_time_operations(model->pass, &timing);
    for (size_t i = 0; pass && i < plan->sequence_count; i++) {
        const struct sequence *s = &plan->sequences[i];

        if (tokens + s->length > model->limits.tokens) {
            allocations += allocations_of_pass(model, pass, count);
            count = tokens = 0;
        }
        pass[count++] = s;
        tokens += s->length;
        json_array_append_new(
            listed, json_pack("{so so}", "ids", json_of_ids(s->tokens, s->length), "marks",
                              json_of_ids((const int32_t *)s->marks, s->mark_count)));
    }
    if (count > 0)
        allocations += allocations_of_pass(model, pass, count);
    pass_time_operations(model->pass, NULL);
    json_object_set_new(out, "allocations", json_integer((json_int_t)allocations));
    json_object_set_new(out, "operations", json_real(timing.operations));
    if (model->traits.has_experts)
        json_object_set_new(
            out, "expert_bytes_read",
            json_integer((json_int_t)expert_cache_reads(loader_experts(model->loader)).bytes));
    return pass;
}

static bool add_readings(const struct model *model, const struct plan *plan, json_t *questions,
                         struct arena *arena, struct error *err)
{
    const struct family *family = model->family;
    size_t feature_count = model->traits.feature_count;
    float logits[MAX_OPTIONS], *features = arena_alloc(arena, feature_count, sizeof *features, err);

    for (size_t i = 0; features && i < plan->query_count; i++) {
        const struct question *question = plan->queries[i]->question;

        family->read(model, plan, i, &(struct reading){logits, features});
        json_object_update_new(
            json_object_getn(questions, question->id.data, question->id.length),
            json_pack("{so so sf}", "logits", json_of_floats(logits, question->option_count),
                      "features", json_of_floats(features, feature_count), "temperature",
                      family->temperature ? family->temperature(model, question) : 1.0));
    }
    return features;
}

/* A question whose id is "wording NAME" is asked in that one. */
static size_t wording_of(const struct model *model, const struct question *question)
{
    for (size_t i = 0; model->traits.wordings[i]; i++)
        if (str_starts_with(question->id, STR("wording ")) &&
            str_is((struct str){question->id.data + 8, question->id.length - 8},
                   model->traits.wordings[i]))
            return i;
    return model->traits.default_wording;
}

static bool report(const struct model *model, struct parsed *parsed, struct error *err)
{
    const struct request *request = &parsed->request;
    struct arena *arena = &parsed->arena;
    size_t count = request->question_count, room = model->traits.longest_path;
    struct query *queries = arena_alloc(arena, count, sizeof *queries, err);
    const struct query **fitting = arena_alloc(arena, count, sizeof *fitting, err);
    struct plan plan = {.queries = fitting};
    CLEANUP(tokens) struct tokens state = {0};
    CLEANUP(json) json_t *out = json_pack("{s{} s[]}", "questions", "sequences");
    json_t *questions = json_object_get(out, "questions");

    if (!queries || !fitting)
        return false;
    for (size_t i = 0; i < count; i++)
        queries[i] = (struct query){&request->questions[i], model->traits.default_readout,
                                    wording_of(model, &request->questions[i])};
    if (!model->family->room(model, queries, count, arena, err) ||
        !model->family->encode(model, &request->state, room, &state, err))
        return false;
    for (const struct query *q = queries; q < queries + count; q++) {
        json_object_setn_new(questions, q->question->id.data, q->question->id.length,
                             json_pack("{si si si}", "room", (int)q->room, "overhead",
                                       (int)q->overhead, "setup", (int)q->setup));
        if (q->room > 0) {
            fitting[plan.query_count++] = q;
            room = min_size(room, q->room);
        }
    }

    struct window window = {state.ids, min_size(state.count, room)};

    return model->family->plan(model, window, &plan, arena, err) &&
           run(model, &plan, out, arena, err) &&
           add_readings(model, &plan, questions, arena, err) &&
           json_dumpf(out, stdout, JSON_COMPACT) == 0 && putchar('\n') != EOF;
}

static bool report_state(const struct model *model)
{
    struct error damage = {0};

    model_check_intact(model, &damage);

    CLEANUP(json)
    json_t *out = json_pack("{ss? ss ss sb ss}", "chat_format", model->traits.chat_format,
                            "variant", model->traits.variant, "files", model->files_digest.hex,
                            "unchanged", model_is_unchanged(model, NULL), "damage", damage.message);

    return json_dumpf(out, stdout, JSON_COMPACT) == 0 && putchar('\n') != EOF;
}

static bool report_lines(const struct model *model, struct error *err)
{
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;

    while (ok && getline(&line, &capacity, stdin) > 0) {
        CLEANUP(parsed) struct parsed parsed = {0};

        if (strcmp(line, "state\n") == 0)
            ok = report_state(model);
        else
            ok = request_parse(&parsed, str_of(line), err) && report(model, &parsed, err);
        fflush(stdout);
    }
    free(line);
    return ok;
}

int main(int argc, char **argv)
{
    struct error err;

    if (argc != 3 && argc != 4)
        return 2;
    json_setup();

    CLEANUP(json) json_t *settings = json_parse(str_of(argv[2]), "settings", ERR_INPUT, &err);

    if (settings && argc == 4) {
        bool supported =
            model_check_supported(argv[1], &(struct model_options){.settings = settings}, &err);

        fprintf(stderr, "%s", supported ? "" : err.message);
        return !supported;
    }

    CLEANUP(engine)
    struct engine *engine =
        settings ? engine_create(&(struct engine_options){.threads = 1}, &err) : NULL;
    const char *budget = getenv("PROBE_EXPERT_BYTES"), *device = getenv("PROBE_DEVICE");
    struct model_options options;
    bool is_found =
        engine && model_options_on(&options, engine, device, device ? "f16" : "f32", &err);

    options.cache_dir = getenv("PROBE_CACHE");
    options.settings = settings;
    options.expert_budget = budget ? strtoull(budget, NULL, 10) : 0;

    CLEANUP(model) struct model *model = is_found ? model_load(argv[1], &options, &err) : NULL;
    bool ok = model && report_lines(model, &err);

    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    return !ok;
}
