#include "train/epochs.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/random.h"
#include "train/first_heads.h"
#include "train/kept_step.h"
#include "train/tuned_folder.h"

#include <inttypes.h>
#include <math.h>

enum {
    SAVE_SECONDS = 60,    /* the state is saved this often, and at each check */
    SAVE_COST_RATIO = 20, /* but only after this many times as long as saving takes */
    TIMED_WINDOWS = 32,
};

/* A model is too unsure early in training, and too sure late. So a check takes each question's loss
 * at the best of these multiples of the logits. Its head is written with that multiple only if it
 * is below 1, since a calibration on few rows may leave a model as it is: on stopping rows that are
 * all right the largest wins, and the model would stay too sure, with no words mixed in. */
static const double SHARPNESSES[] = {1, 0.8, 0.63, 0.5, 0.4, 0.32, 0.25, 1.25, 1.6, 2,  2.5, 3.2,
                                     4, 5,   6.3,  8,   10,  12.5, 16,   20,   25,  32, 40};

/* The largest that is tried on the first heads. Later checks may undo their shrinking as well. */
static const double FIRST_SHARPEST = 2.5;

/* Rows whose windows fit in one pass, or a single row that needs several. */
struct row_group {
    const size_t *examples;
    size_t count;
    struct window *windows;
    size_t window_count;
    float *logits, *gradient; /* [windows, outputs] */
};

struct epochs_state {
    struct epochs *run;
    struct row_group group;
    size_t *order, training_count; /* the training rows, as this epoch takes them */
    size_t *stopping, stopping_count;
    struct stopping_labels stopping_labels;
    double *losses;     /* [topics, sharpnesses] */
    float *sharpnesses; /* [outputs]: the best at the latest check */
    double saved_at, save_seconds;
    struct arena arena;
};

static void epochs_state_cleanup(struct epochs_state *s)
{
    arena_cleanup(&s->arena);
}

static size_t list_rows(size_t *out, const struct token_rows *rows, enum row_use use)
{
    size_t count = 0;

    for (size_t e = 0; e < rows->dataset->example_count; e++)
        if (rows->uses[e] == use)
            out[count++] = e;
    return count;
}

/* Takes as many of the rows as make a group. */
static void gather(struct epochs_state *s, const size_t *examples, size_t count)
{
    struct row_group *g = &s->group;
    size_t tokens = 0;

    g->examples = examples;
    for (g->count = g->window_count = 0; g->count < count; g->count++) {
        const struct token_row *row = &s->run->rows->each[examples[g->count]];

        if ((tokens += row->tokens) > s->run->net->pass_tokens && g->count > 0)
            break;
        memcpy(g->windows + g->window_count, row->windows, row->window_count * sizeof *g->windows);
        g->window_count += row->window_count;
    }
}

/* `seed` is NULL for rows that are only judged. */
static bool forward(struct network *net, const struct row_group *g, const uint64_t *seed,
                    struct error *err)
{
    for (size_t first = 0, taken; first < g->window_count; first += taken) {
        taken = network_fit(net, g->windows + first, g->window_count - first);
        if (!network_forward(net, g->windows + first, taken,
                             seed ? &(uint64_t){*seed + first} : NULL,
                             g->logits + first * net->outputs, err))
            return false;
    }
    return true;
}

static bool are_zeros(const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != 0)
            return false;
    return true;
}

/* The network holds only one pass, so a row of several goes forward again, a pass at a time. */
static bool backward(struct network *net, const struct row_group *g, uint64_t seed,
                     struct error *err)
{
    for (size_t first = 0, taken; first < g->window_count; first += taken) {
        const float *gradient = g->gradient + first * net->outputs;

        taken = network_fit(net, g->windows + first, g->window_count - first);
        if (are_zeros(gradient, taken * net->outputs))
            continue;
        if (taken < g->window_count &&
            !network_forward(net, g->windows + first, taken, &(uint64_t){seed + first}, NULL, err))
            return false;
        network_backward(net, gradient);
    }
    return true;
}

/* One question's part of [windows, outputs], for a row whose windows start at `first`. */
static struct mat part_of(const struct epochs *run, float *all, size_t first,
                          const struct token_row *row, size_t topic)
{
    return mat_cols(mat_of(all + first * run->net->outputs, row->window_count, run->net->outputs),
                    run->rows->first_outputs[topic],
                    run->rows->dataset->topics[topic].question.option_count);
}

/* Sets the group's gradient, and gives its loss. */
static double find_gradient(const struct epochs *run, const struct row_group *g, double weight)
{
    const struct dataset *dataset = run->rows->dataset;
    double loss = 0;

    memset(g->gradient, 0, g->window_count * run->net->outputs * sizeof *g->gradient);
    for (size_t i = 0, first = 0; i < g->count; i++) {
        const struct token_row *row = &run->rows->each[g->examples[i]];

        for (size_t t = 0; t < dataset->topic_count; t++)
            if (row->targets[t].label != NO_LABEL)
                loss += loss_gradient(part_of(run, g->gradient, first, row, t),
                                      &dataset->topics[t].question, row->targets[t],
                                      part_of(run, g->logits, first, row, t), weight);
        first += row->window_count;
    }
    return loss;
}

static size_t count_labels(const struct token_rows *rows, const size_t *examples, size_t count)
{
    size_t labels = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t t = 0; t < rows->dataset->topic_count; t++)
            labels += rows->each[examples[i]].targets[t].label != NO_LABEL;
    return labels;
}

/* A generator for one purpose, so that a run that resumes draws what it would have drawn. */
static uint64_t generator(uint64_t seed, uint64_t purpose)
{
    uint64_t state = random_next(&seed) + purpose;

    return random_next(&state);
}

static void shuffle(struct epochs_state *s, uint64_t epoch)
{
    uint64_t random = generator(s->run->seed, ~epoch);

    for (size_t i = list_rows(s->order, s->run->rows, USE_TRAIN); i > 1; i--) {
        size_t other = random_below(&random, i), kept = s->order[i - 1];

        s->order[i - 1] = s->order[other];
        s->order[other] = kept;
    }
}

/* The same run would only diverge again, so its state goes. */
static bool fail_diverged(const struct epochs *run, struct error *err)
{
    workspace_remove(run->workspace->path, WORKSPACE_STATE);
    return fail(err, ERR_MODEL,
                "the loss is not finite after %" PRIu64 " steps; try a --learning-rate below %g",
                run->at.steps, run->schedule.peak_rate);
}

/* An epoch's rows are dealt evenly to its steps. */
static bool take_step(struct epochs_state *s, struct error *err)
{
    struct epochs *run = s->run;
    size_t per_epoch = run->schedule.steps_per_epoch, place = run->at.steps % per_epoch;
    size_t first = place * s->training_count / per_epoch;
    size_t end = (place + 1) * s->training_count / per_epoch;
    double weight = 1 / (double)count_labels(run->rows, s->order + first, end - first), loss = 0;
    uint64_t random = generator(run->seed, run->at.steps);

    for (size_t i = first; i < end; i++)
        run->at.tokens += run->rows->each[s->order[i]].tokens;
    for (; first < end; first += s->group.count) {
        uint64_t seed = random_next(&random);

        gather(s, s->order + first, end - first);
        if (!forward(run->net, &s->group, &seed, err))
            return false;
        loss += find_gradient(run, &s->group, weight);
        if (!backward(run->net, &s->group, seed, err))
            return false;
    }

    struct adamw settings = {.step = ++run->at.steps,
                             .rate = (float)schedule_rate(&run->schedule, run->at.position),
                             .beta1 = 0.9f,
                             .beta2 = 0.999f,
                             .epsilon = 1e-8f,
                             .weight_decay = 0.01f,
                             .max_norm = 1};

    return isfinite(loss + adamw_step(run->engine, &settings, run->net->groups, GROUPS)) ||
           fail_diverged(run, err);
}

static void add_losses(const struct epochs_state *s)
{
    const struct dataset *dataset = s->run->rows->dataset;

    for (size_t i = 0, first = 0; i < s->group.count; i++) {
        const struct token_row *row = &s->run->rows->each[s->group.examples[i]];

        for (size_t t = 0; t < dataset->topic_count; t++)
            for (size_t k = 0; row->targets[t].label != NO_LABEL && k < COUNT_OF(SHARPNESSES); k++)
                s->losses[t * COUNT_OF(SHARPNESSES) + k] +=
                    loss_of(&dataset->topics[t].question, row->targets[t],
                            part_of(s->run, s->group.logits, first, row, t), SHARPNESSES[k]);
        first += row->window_count;
    }
}

static bool measure_loss(double *loss, struct epochs_state *s, struct error *err)
{
    const struct token_rows *rows = s->run->rows;
    size_t topics = rows->dataset->topic_count;

    memset(s->losses, 0, topics * sizeof SHARPNESSES);
    for (size_t first = 0; first < s->stopping_count; first += s->group.count) {
        gather(s, s->stopping + first, s->stopping_count - first);
        if (!forward(s->run->net, &s->group, NULL, err))
            return false;
        add_losses(s);
    }
    *loss = 0;
    for (size_t t = 0; t < topics; t++) {
        const double *losses = s->losses + t * COUNT_OF(SHARPNESSES);
        size_t best = 0;

        for (size_t k = 1; k < COUNT_OF(SHARPNESSES); k++)
            if (SHARPNESSES[k] <= s->run->at.sharpest && losses[k] < losses[best])
                best = k;
        for (size_t k = 0; k < rows->dataset->topics[t].question.option_count; k++)
            s->sharpnesses[rows->first_outputs[t] + k] = (float)fmin(SHARPNESSES[best], 1);
        *loss += losses[best] / s->stopping_labels.count;
    }
    return isfinite(*loss) || fail_diverged(s->run, err);
}

/* The weights that are kept go to disk, not to a second copy in memory. */
static bool check(struct epochs_state *s, struct error *err)
{
    struct run_position *at = &s->run->at;
    double loss;

    if (!measure_loss(&loss, s, err))
        return false;
    at->checks = schedule_checks_due(&s->run->schedule, at->position);

    bool is_kept = kept_step_consider(at, loss, s->stopping_labels);

    log_info("step %" PRIu64 " of %zu: a loss of %.4f on the rows set aside%s", at->steps,
             schedule_steps(&s->run->schedule), loss,
             is_kept ? "" : ", so an earlier step is kept");
    return !is_kept ||
           tuned_folder_write_weights(s->run->workspace, s->run->net, s->sharpnesses, err);
}

static bool save(struct epochs_state *s, struct error *err)
{
    double start = clock_seconds();
    bool ok = resume_save(s->run->workspace, &s->run->key, &s->run->at, s->run->net, err);

    s->saved_at = clock_seconds();
    s->save_seconds = s->saved_at - start;
    return ok;
}

static bool is_over(const struct epochs *run)
{
    return run->at.checks == CHECKS_IN_A_RUN || kept_step_ends_early(&run->at);
}

/* Of the rows between two checks, since each check writes a line. */
static void show_progress(const struct epochs *run, bool is_done)
{
    double steps = (double)schedule_steps(&run->schedule);
    double share = run->at.position * CHECKS_IN_A_RUN / steps - (double)run->at.checks;
    size_t total =
        divide_up(run->schedule.epochs * token_rows_count(run->rows, USE_TRAIN), CHECKS_IN_A_RUN);
    char label[48];

    snprintf(label, sizeof label, "training, part %" PRIu64 " of %d", run->at.checks + 1,
             CHECKS_IN_A_RUN);
    run->progress(label, is_done ? total : (uint64_t)(share * (double)total), total);
}

static bool prepare(struct epochs_state *s, struct error *err)
{
    const struct token_rows *rows = s->run->rows;
    const struct network *net = s->run->net;
    size_t windows = max_size(rows->most_windows, net->pass_tokens / 2);
    size_t examples = rows->dataset->example_count;
    struct row_group *g = &s->group;

    if (!(s->order = arena_alloc(&s->arena, examples, sizeof *s->order, err)) ||
        !(s->stopping = arena_alloc(&s->arena, examples, sizeof *s->stopping, err)))
        return false;
    s->training_count = list_rows(s->order, rows, USE_TRAIN);
    s->stopping_count = list_rows(s->stopping, rows, USE_STOP);
    s->stopping_labels = kept_step_count_labels(rows);
    return (s->losses =
                arena_alloc(&s->arena, rows->dataset->topic_count, sizeof SHARPNESSES, err)) &&
           (s->sharpnesses = arena_alloc(&s->arena, net->outputs, sizeof(float), err)) &&
           (g->windows = arena_alloc(&s->arena, windows, sizeof *g->windows, err)) &&
           (g->logits = arena_alloc(&s->arena, windows, net->outputs * sizeof(float), err)) &&
           (g->gradient = arena_alloc(&s->arena, windows, net->outputs * sizeof(float), err));
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

bool epochs_run(struct epochs *run, struct error *err)
{
    CLEANUP(epochs_state) struct epochs_state s = {run, .saved_at = clock_seconds()};
    struct run_position *at = &run->at;
    size_t per_epoch = run->schedule.steps_per_epoch;
    uint64_t first_step = at->steps;

    if (!prepare(&s, err))
        return false;
    if (at->steps == 0) {
        at->sharpest = FIRST_SHARPEST;
        if (!check(&s, err))
            return false;
        at->sharpest /= first_heads_shrink(run->net, run->rows);
    }

    double start = clock_seconds(), earlier = at->seconds;
    double cpu_origin = cpu_seconds() - at->cpu_seconds;

    while (!is_over(run) && (at->steps > first_step || start < run->deadline)) {
        if (at->steps == first_step || at->steps % per_epoch == 0)
            shuffle(&s, at->steps / per_epoch);
        show_progress(run, false);
        if (!take_step(&s, err))
            return false;

        double now = clock_seconds();

        at->position =
            schedule_advance(&run->schedule, at->position,
                             (now - start) / (double)(at->steps - first_step), run->deadline - now);

        bool is_due = schedule_checks_due(&run->schedule, at->position) > at->checks;

        if (is_due) {
            show_progress(run, true);
            if (!check(&s, err))
                return false;
        }
        at->seconds = earlier + clock_seconds() - start;
        at->cpu_seconds = cpu_seconds() - cpu_origin;
        if (clock_seconds() - s.saved_at >
                fmax(is_due ? 0 : SAVE_SECONDS, SAVE_COST_RATIO * s.save_seconds) &&
            !save(&s, err))
            return false;
    }
    return true;
}

bool epochs_time_token(double *judging, double *training, struct network *net,
                       const struct token_rows *rows, struct error *err)
{
    CLEANUP(mem) float *zeros = mem_alloc(TIMED_WINDOWS, net->outputs * sizeof *zeros, err);
    struct window windows[TIMED_WINDOWS];
    size_t count = 0;

    for (size_t e = 0; e < rows->dataset->example_count && count < TIMED_WINDOWS; e++)
        if (rows->uses[e] == USE_TRAIN)
            windows[count++] = rows->each[e].windows[0];
    count = network_fit(net, windows, count);

    /* The first round also pays for touching the memory. */
    for (size_t round = 0; zeros && round < 2; round++) {
        double start = clock_seconds();

        if (!network_forward(net, windows, count, &(uint64_t){0}, NULL, err))
            return false;
        *judging = (clock_seconds() - start) / (double)net->batch.token_count;
        network_backward(net, zeros);
        *training = (clock_seconds() - start) / (double)net->batch.token_count;
    }
    return zeros;
}
