#include "learn/calibrator.h"

#include "api/dumps.h"
#include "base/log.h"
#include "base/numbers.h"
#include "calibration/alike.h"
#include "learn/label_check.h"
#include "learn/long_states.h"
#include "roster/config.h"

bool calibrator_options(struct roster_options *options, struct error *err)
{
    struct config *config = options->config = config_load(options->config_path, err);

    if (!config)
        return false;
    config->options.calibration_count = options->calibration_count = 0;
    for (size_t i = 0; i < config->profile_count; i++)
        config->profiles[i].calibration_count = 0;
    return true;
}

bool calibrator_check(const struct calibrator *c, const struct dataset *dataset, struct error *err)
{
    size_t order[MAX_OPTIONS], most = 0;

    for (const struct topic *t = dataset->topics; t < dataset->topics + dataset->topic_count; t++) {
        most = max_size(most, t->count);
        for (const struct topic *earlier = dataset->topics; earlier < t; earlier++)
            if (questions_alike(&earlier->question, &t->question, ALIKE_EXACTLY, order))
                return fail(err, ERR_INPUT,
                            "\"%.*s\" and \"%.*s\" are the same question, and a calibration goes "
                            "by the wording, not the id; reword or remove one",
                            STR_BRIEF(earlier->question.id), STR_BRIEF(t->question.id));
        /* Nobody chose a replay's questions, so a hopeless one is only left out. */
        if (!dataset->replayed && !label_check_topic(dataset, t, &c->targets, err))
            return fail_within(err, "%s cannot calibrate \"%.*s\"", dataset->name,
                               STR_BRIEF(t->question.id));
    }
    if (most < FEWEST_ROWS)
        return fail(err, ERR_INPUT, "%s has at most %zu labels for a question, and it takes %d",
                    dataset->name, most, FEWEST_ROWS);
    return true;
}

static bool answer_example(const void *context, size_t example, const struct evidence *evidence,
                           const struct fit *fit, struct answer *answer, struct arena *arena,
                           struct error *err)
{
    const struct dataset_run *run = context;
    struct request request = run->dataset->examples[example].request;

    request.model = str_of(run->model);
    return decide_verdict(run->decider, &request, evidence, fit, answer, arena, err);
}

static size_t thread_count(const struct dataset_run *run)
{
    return engine_threads(decider_engine(run->decider));
}

/* A question with too few rows is left out. */
static bool fit_question(struct calibrator *c, const struct topic *topic,
                         const struct topic_rows *rows, struct error *err)
{
    const struct type_models *models = &c->source.models[topic->question.type];
    struct question_fit_options options = {.targets = c->targets,
                                           .holdout = c->holdout,
                                           .holds_out_last = c->holds_out_last,
                                           .models = models->each,
                                           .model_count = models->count,
                                           .threads = thread_count(&c->source.run),
                                           .answerer = {answer_example, &c->source.run},
                                           .long_states = rows->long_states};
    struct question_fit *result = &c->questions[c->question_count];

    if (c->word_rows)
        options.word_rows = c->word_rows[topic - c->source.run.dataset->topics];
    log_info("fitting \"%.*s\" on %zu labels", STR_BRIEF(topic->question.id), rows->count);
    if (label_check_topic(c->source.run.dataset, topic, &c->targets, err) &&
        question_fit_learn(result, &topic->question, rows->rows, rows->count, &options, &c->arena,
                           err)) {
        result->long_rows = rows->long_rows;
        c->question_count++;
    } else if (err->kind == ERR_INPUT) {
        log_warning("\"%.*s\" is left out: %s", STR_BRIEF(topic->question.id), err->message);
    } else {
        return false;
    }
    *err = (struct error){0};
    return true;
}

/* A config can set a model's temperatures and languages, which its identity leaves out. */
static bool open_source(struct calibrator *c, const struct dataset_run *run, struct error *err)
{
    CLEANUP(buffer) struct buffer settings = {0};
    CLEANUP(mem) char *folder = NULL;
    struct error homeless = {0};
    const char *cache = c->options->no_cache || c->memory
                            ? NULL
                            : hub_prepared_dir(&c->options->hub, &c->arena, &homeless);

    if (homeless.kind == ERR_MEMORY || (cache && !(folder = mem_printf(err, "%s/features", cache))))
        return fail(err, ERR_MEMORY, "out of memory");
    if (json_object_get(c->options->config->root, "models"))
        dumps_value(&settings, json_object_get(c->options->config->root, "models"));
    return buffer_check(&settings, err) &&
           evidence_source_open(&c->source, run, (struct evidence_place){folder, c->memory},
                                buffer_str(&settings), err);
}

/* How the daemon would read the run's states. A replay's requests need not agree on that. */
static struct policy reading_policy(const struct roster_options *options,
                                    const struct dataset_run *run)
{
    const struct profile_spec *profile = config_profile(options->config, run->model);
    struct policy policy = profile ? profile->policy : (struct policy){0};
    const struct request *asked = &run->dataset->examples[0].request;

    if (options->long_state || !policy.long_state)
        policy.long_state = config_merge_options(options->config, options).long_state;
    if (options->text_format)
        policy.text_format = options->text_format;
    if (asked->long_state && !run->dataset->replayed)
        policy.long_state = asked->long_state;
    if (asked->text_format && !run->dataset->replayed)
        policy.text_format = asked->text_format;
    if (!policy.text_format)
        policy.text_format = TEXT_FORMAT_AUTO;
    return policy;
}

static bool list_fitted_rows(struct calibrator *c, const struct topic_rows *topics,
                             struct error *err)
{
    const struct dataset *dataset = c->source.run.dataset;
    CLEANUP(mem) bool *refused = mem_alloc(dataset->example_count, sizeof *refused, err);

    if (!refused)
        return false;
    memset(refused, true, dataset->example_count * sizeof *refused);
    for (size_t t = 0; t < dataset->topic_count; t++)
        for (size_t i = 0; i < topics[t].count; i++)
            refused[topics[t].rows[i].example] = false;
    return fitted_rows_list(&c->rows, dataset, refused, &c->arena, err);
}

bool calibrator_run(struct calibrator *c, const struct dataset_run *run, struct error *err)
{
    const struct dataset *dataset = run->dataset;
    struct policy policy = reading_policy(c->options, run);

    c->source.text_format = policy.text_format;
    c->questions = arena_alloc(&c->arena, dataset->topic_count, sizeof *c->questions, err);
    if (!c->questions || !open_source(c, run, err))
        return false;

    const struct topic_rows *topics =
        long_states_gather(&c->source, policy.long_state, thread_count(run), err);
    kept_evidence_save(c->source.kept);
    if (!topics || !list_fitted_rows(c, topics, err))
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++)
        if (!fit_question(c, &dataset->topics[t], &topics[t], err))
            return false;
    return c->question_count > 0 || fail(err, ERR_INPUT, "no question has enough rows to fit on");
}

void calibrator_cleanup(struct calibrator *c)
{
    evidence_source_cleanup(&c->source);
    arena_cleanup(&c->arena);
}
