#include "decide/rounds.h"

#include "base/numbers.h"

bool rounds_begin(struct rounds *r, size_t option_count, size_t max_group, struct arena *arena,
                  struct error *err)
{
    *r = (struct rounds){
        .remaining = arena_alloc(arena, option_count, sizeof *r->remaining, err),
        .scores = arena_alloc(arena, option_count, sizeof *r->scores, err),
        .logits = arena_alloc(arena, option_count, sizeof *r->logits, err),
        .remaining_count = option_count,
        .max_group = max_size(max_group, 2),
    };
    if (!r->remaining || !r->scores || !r->logits)
        return false;
    for (size_t i = 0; i < option_count; i++)
        r->remaining[i] = (struct remaining_option){i, i, i + 1};
    r->group_count = divide_up(option_count, r->max_group);
    return true;
}

struct option_group rounds_group(const struct rounds *r, size_t index)
{
    size_t first = index * r->remaining_count / r->group_count;

    return (struct option_group){first, (index + 1) * r->remaining_count / r->group_count - first};
}

bool rounds_group_is_asked(const struct rounds *r, size_t index)
{
    return r->group_count == 1 || rounds_group(r, index).count > 1;
}

static size_t largest_group(const struct rounds *r)
{
    return divide_up(r->remaining_count, r->group_count);
}

bool rounds_split(struct rounds *r)
{
    if (largest_group(r) <= 2)
        return false;
    r->group_count = divide_up(r->remaining_count, max_size(largest_group(r) * 2 / 3, 2));
    return true;
}

/* Until the last round, a winner's logit is kept at 0, and those that lost to it lie below. */
static struct remaining_option pick_winner(struct rounds *r, struct option_group group)
{
    const struct remaining_option *remaining = r->remaining + group.first;
    const float *scores = r->scores + group.first;
    size_t winner = 0;

    for (size_t i = 1; i < group.count; i++)
        if (scores[i] > scores[winner])
            winner = i;
    for (size_t i = 0; i < group.count; i++)
        for (size_t option = remaining[i].first; option < remaining[i].end; option++)
            r->logits[option] += scores[i] - (r->group_count > 1 ? scores[winner] : 0);
    return (struct remaining_option){remaining[winner].option, remaining[0].first,
                                     remaining[group.count - 1].end};
}

void rounds_advance(struct rounds *r)
{
    for (size_t i = 0; i < r->group_count; i++)
        r->remaining[i] = pick_winner(r, rounds_group(r, i));
    r->remaining_count = r->group_count;
    r->group_count = r->remaining_count > 1 ? divide_up(r->remaining_count, r->max_group) : 0;
}

size_t rounds_later_groups(const struct rounds *r)
{
    size_t total = 0;

    for (size_t left = r->group_count; left > 1; total += left)
        left = divide_up(left, largest_group(r));
    return total;
}
