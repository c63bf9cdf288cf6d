/* More options than a model reads at once meet in rounds: neighbours form groups, and the groups'
 * winners go on until one group is left.
 *
 * An option that loses keeps its odds against the one that beat it. So every option ends with a
 * logit, and a model whose odds do not depend on the company gives what one round would. */
#pragma once

#include "base/arena.h"

/* An option that is still in, and the run of options that it has beaten, itself among them. */
struct entrant {
    size_t option, first, end;
};

struct bracket {
    struct entrant *entrants;
    float *scores; /* [entrant_count]: this round's logits, for the caller to fill in */
    size_t entrant_count, group_count; /* no groups: the bracket is decided */
    size_t max_group;
    float *logits; /* [options], once it is decided */
};

struct group {
    size_t first, count; /* among the entrants */
};

bool bracket_begin(struct bracket *b, size_t option_count, size_t max_group, struct arena *arena,
                   struct error *err);

struct group bracket_group(const struct bracket *b, size_t index);

/* Whether a group needs scores. One that is a lone entrant goes on without. */
bool bracket_contests(const struct bracket *b, size_t index);

/* Makes the groups smaller, unless they are pairs already. */
bool bracket_split(struct bracket *b);

/* Ends a round whose scores are filled in. */
void bracket_advance(struct bracket *b);

/* The groups of all later rounds, if they are as large as this round's. */
size_t bracket_later_groups(const struct bracket *b);
