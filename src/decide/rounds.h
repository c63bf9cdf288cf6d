/* More options than a model reads at once go in rounds: neighbours form groups, and the groups'
 * winners go on until one group is left.
 *
 * An option that loses keeps its odds against the one that beat it. So every option ends with a
 * logit, and a model whose odds do not depend on the company gives what one round would. */
#pragma once

#include "base/arena.h"

/* An option that is still in, and the run of options that have lost to it, with itself. */
struct remaining_option {
    size_t option, first, end;
};

struct rounds {
    struct remaining_option *remaining;
    float *scores; /* [remaining_count]: this round's logits, for the caller to fill in */
    size_t remaining_count, group_count; /* no groups: the rounds are over */
    size_t max_group;
    float *logits; /* [options], once the rounds are over */
};

struct option_group {
    size_t first, count; /* among the remaining options */
};

bool rounds_begin(struct rounds *r, size_t option_count, size_t max_group, struct arena *arena,
                  struct error *err);

struct option_group rounds_group(const struct rounds *r, size_t index);

/* Whether a group needs scores. One that is a single option goes on without. */
bool rounds_group_is_asked(const struct rounds *r, size_t index);

/* Makes the groups smaller, unless they are pairs already. */
bool rounds_split(struct rounds *r);

/* Ends a round whose scores are filled in. */
void rounds_advance(struct rounds *r);

/* The groups of all later rounds, if they are as large as this round's. */
size_t rounds_later_groups(const struct rounds *r);
