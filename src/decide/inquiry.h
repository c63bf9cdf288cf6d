/* One model's work on one state: its questions go through rounds, and each round through windows.
 *
 *     inquiry_begin
 *     while it has heats: run its plans, or call inquiry_ask_remote; then inquiry_advance
 *
 * The views of its contests are then filled in. */
#pragma once

#include "decide/rounds.h"
#include "decide/windows.h"
#include "roster/member.h"

/* One question, through all its rounds. */
struct contest {
    const struct question *question; /* as the model is asked it */
    const size_t *order;             /* its option i is the view's order[i]; NULL if the same */
    size_t readout;
    bool wants_features;
    bool only_checks; /* another model answers it, so a failure here fails only this view */
    struct view *view;

    struct bracket bracket;
    float *features;
};

/* One group of a contest's options, in one round. */
struct heat {
    struct contest *contest;
    struct question question;
    float *scores; /* in the bracket */
    struct layout layout;
    struct blend blend;
};

struct inquiry {
    const struct member *member;
    const struct content *state;
    struct str language;
    enum long_state long_state;
    size_t budget;    /* in tokens, or BUDGET_JEV */
    bool may_stretch; /* the budget is the default, and the request has one question */
    struct contest *contests;
    size_t contest_count;
    struct error *excuse; /* why a view has failed */
    struct arena *arena;

    size_t cost;         /* the tokens of all its rounds, as foreseen at the start */
    size_t input_tokens; /* of the rounds so far */

    /* The round at hand. queries[i] asks heats[i]. */
    size_t round;
    struct heat *heats;
    struct query *queries;
    size_t heat_count;
    struct plan *plans;
    size_t plan_count;

    struct window tokens; /* of the state */
};

bool inquiry_begin(struct inquiry *q, struct error *err);
bool inquiry_ask_remote(struct inquiry *q, const struct call *call, struct error *err);
bool inquiry_advance(struct inquiry *q, struct error *err);

/* Marks all its views as failed, and ends it. */
void inquiry_abandon(struct inquiry *q);
