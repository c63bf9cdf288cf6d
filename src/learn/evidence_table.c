#include "learn/evidence_table.h"

#include "base/buffer.h"
#include "base/numbers.h"
#include "base/sha256.h"
#include "ops/panels.h"

struct gathering {
    struct evidence_table *table;
    struct evidence_query query;
};

static void hash_identity(struct sha256 *hash, const struct identity *model)
{
    const char *const parts[] = {model->weights, model->files,   model->family,
                                 model->wording, model->variant, model->precision};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        sha256_add_field(hash, str_of(parts[i] ? parts[i] : ""));
    sha256_add(hash, &model->feature_count, sizeof model->feature_count);
}

static bool name_source(struct digest *name, const struct evidence_source *source,
                        struct str settings, struct error *err)
{
    struct sha256 hash = sha256_begin();

    sha256_add_field(&hash, STR(UMPIRE_VERSION));
    sha256_add(&hash, &(int){LAYOUT_VERSION}, sizeof(int)); /* which rises when rounding changes */
    sha256_add_field(&hash, settings);
    for (size_t reason = 0; reason < REASON_COUNT; reason++) /* they are kept by number */
        sha256_add_field(&hash, str_of(reason_names[reason]));
    for (size_t type = 0; type < QUESTION_TYPES; type++)
        for (size_t v = 0; v < MAX_VIEWS; v++)
            hash_identity(&hash, &source->models[type].each[v]);
    return sha256_end(&hash, name, err);
}

bool evidence_source_open(struct evidence_source *out, const struct dataset_run *run,
                          struct evidence_place place, struct str settings, struct error *err)
{
    struct digest name;

    out->run = *run;
    for (size_t type = 0; type < QUESTION_TYPES; type++) {
        struct type_models *models = &out->models[type];

        models->count = decider_identify(run->decider, str_of(run->model), (enum question_type)type,
                                         models->each, err);
        if (models->count == 0)
            return false;
        out->types_differ |= !identities_are_same(models->each, models->count, out->models[0].each,
                                                  out->models[0].count);
        for (size_t v = 0; v < models->count; v++) {
            out->readouts = max_size(out->readouts, identity_readout_count(&models->each[v]));
            out->has_remote |= !models->each[v].files;
        }
    }
    if (out->has_remote) /* which can change without a sign */
        place = (struct evidence_place){0};
    return (out->places = dataset_run_places(run->dataset, &out->arena, err)) &&
           (out->states =
                arena_alloc(&out->arena, run->dataset->example_count, sizeof *out->states, err)) &&
           name_source(&name, out, settings, err) &&
           (out->kept = kept_evidence_open(place, &name, err));
}

void evidence_source_cleanup(struct evidence_source *source)
{
    for (size_t e = 0; source->states && e < source->run.dataset->example_count; e++) {
        cleaned_cleanup(&source->states[e].cleaned);
        arena_cleanup(&source->states[e].arena);
    }
    kept_evidence_destroy(source->kept);
    arena_cleanup(&source->arena);
}

static bool is_asked_with(const struct evidence_source *source, const struct question *question,
                          size_t type)
{
    return !source->types_differ || question->type == type;
}

static bool check_views(const struct evidence *evidence, const struct type_models *models,
                        struct error *err)
{
    for (size_t v = 0; v < models->count; v++)
        if (evidence->views[v].status != VIEW_PRESENT)
            return fail(err, ERR_REMOTE, "%s gave no answer", models->each[v].name);
    return true;
}

/* Asks the questions of one type, or all if every type has the same models. */
static bool ask_type(const struct gathering *g, size_t example, const struct request *request,
                     size_t type, size_t r, struct error *err)
{
    const struct evidence_source *source = g->table->source;
    const struct type_models *models = &source->models[type];
    const struct label_place *places = source->places[example];
    CLEANUP(mem) struct evidence *seen = mem_alloc(request->question_count, sizeof *seen, err);
    CLEANUP(mem) struct question *asked = mem_alloc(request->question_count, sizeof *asked, err);
    struct request some = *request;
    size_t readouts[MAX_VIEWS] = {0};
    bool labelled = false;

    if (!seen || !asked)
        return false;
    some.state = source->states[example].cleaned.state;
    some.questions = asked;
    some.question_count = 0;
    some.long_state = g->query.long_state ? g->query.long_state : request->long_state;
    for (size_t q = 0; q < request->question_count; q++) {
        if (!is_asked_with(source, &request->questions[q], type))
            continue;
        asked[some.question_count++] = request->questions[q];
        if (places[q].labelled && g->query.rules && g->query.rules[places[q].topic])
            asked[some.question_count - 1].combine = g->query.rules[places[q].topic];
        labelled |= places[q].labelled;
    }
    for (size_t v = 0; v < models->count; v++)
        readouts[v] = min_size(r, identity_readout_count(&models->each[v]) - 1);
    if (labelled && !kept_evidence_ask(source->kept, source->run.decider, &some, readouts,
                                       source->run.deadline, seen, err))
        return false;
    for (size_t q = 0, next = 0; q < request->question_count; q++) {
        if (is_asked_with(source, &request->questions[q], type) && places[q].labelled) {
            if (!check_views(&seen[next], models, err))
                return false;
            seen[next].question = &request->questions[q];
            g->table->each[places[q].topic][places[q].sample * source->readouts + r] = seen[next];
        }
        next += is_asked_with(source, &request->questions[q], type);
    }
    return true;
}

static bool ask_example(void *context, size_t example, const struct request *request,
                        struct error *err)
{
    const struct gathering *g = context;
    const struct evidence_source *source = g->table->source;
    struct cleaned_example *state = &source->states[example];

    if (!state->done && !(state->done = clean_state(&state->cleaned, request->state,
                                                    source->text_format, &state->arena, err)))
        return false;
    for (size_t r = 0; r < source->readouts; r++)
        for (size_t type = 0; type < (source->types_differ ? QUESTION_TYPES : 1); type++)
            if (!ask_type(g, example, request, type, r, err))
                return false;
    return true;
}

bool evidence_table_gather(struct evidence_table *out, struct evidence_source *source,
                           struct evidence_query query, struct error *err)
{
    const struct dataset *dataset = source->run.dataset;
    struct arena *arena = &source->arena;
    struct dataset_run run = source->run;

    *out = (struct evidence_table){
        source, arena_alloc(arena, dataset->topic_count, sizeof *out->each, err),
        arena_alloc(arena, dataset->example_count, sizeof *out->refused, err)};
    if (!out->each || !out->refused)
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++)
        if (!(out->each[t] = arena_alloc(arena, dataset->topics[t].count,
                                         source->readouts * sizeof **out->each, err)))
            return false;
    run.wanted = query.wanted;
    run.is_trial = query.is_trial;
    return dataset_run_ask(&run, 0, ask_example, &(struct gathering){out, query}, out->refused,
                           err);
}

const struct evidence *evidence_table_at(const struct evidence_table *table, size_t topic,
                                         size_t sample)
{
    const struct dataset *dataset = table->source->run.dataset;
    const struct evidence *evidence = &table->each[topic][sample * table->source->readouts];

    return evidence->question && !table->refused[dataset->topics[topic].samples[sample].example]
               ? evidence
               : NULL;
}

struct observation evidence_table_row(const struct evidence_table *table, size_t topic,
                                      size_t sample)
{
    const struct dataset *dataset = table->source->run.dataset;
    const struct sample *label = &dataset->topics[topic].samples[sample];
    const struct example *example = &dataset->examples[label->example];

    return (struct observation){label->example,      label->label,
                                example->mark,       evidence_table_at(table, topic, sample),
                                example->train_only, example->weight,
                                example->repeats};
}
