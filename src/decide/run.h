/* Steps 2 to 4: prepare, plan and run. A profile's models answer one set of questions about some
 * states, one model after the other, each in passes that all the states share. */
#pragma once

#include "clean/clean.h"
#include "decide/task.h"

/* One request's way through the queue. */
struct run {
    const struct resolved *request;
    struct scheduler *scheduler;
    size_t max_queue_tokens;
    struct call *call;
    struct queue_place place;
};

/* A state's text, in each format that a step reads. Starts as {0}. */
struct state_texts {
    struct cleaned formats[TEXT_FORMAT_COUNT];
};

bool run_clean_state(struct state_texts *out, const struct run *run, struct content state,
                     struct arena *arena, struct error *err);
void state_texts_cleanup(struct state_texts *texts);

/* One reading of one state. */
struct state_run {
    const struct state_texts *texts;
    struct error *error; /* once it is set, the state is passed over */
    bool reads_whole;    /* with what `auto` set aside, and only for the questions in that format */
    double spent;        /* the share of the budget, which a second reading goes on from */
    bool avoids_int8;
    /* Optional: for each question, whether to ask it again. `evidence` is then given, and only its
     * int8 views and those that a cascade skipped are replaced. */
    const bool *repeats;

    struct evidence *evidence; /* the result, for each question */
    struct task *tasks;        /* one for each step */
    size_t cost, input_tokens; /* in tokens: as foreseen by the plan, and once it has run */
};

/* The most states that are worth running together. */
size_t run_most_states(const struct run *run);

/* Prepares and plans a state for every model, so that its cost is known before any of them runs. */
bool run_plan_state(struct state_run *s, const struct run *run, struct arena *arena);

/* Fills in the states' evidence or errors. It fails only for what would fail any state: a full
 * queue, the deadline, or a caller who has gone. */
bool run_states(struct run *run, struct state_run *states, size_t count, struct arena *arena,
                struct error *err);
