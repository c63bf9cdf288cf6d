#include "decide/rounds.h"

#include "base/numbers.h"

bool bracket_begin(struct bracket *b, size_t option_count, size_t max_group, struct arena *arena,
                   struct error *err)
{
    *b = (struct bracket){
        .entrants = arena_alloc(arena, option_count, sizeof *b->entrants, err),
        .scores = arena_alloc(arena, option_count, sizeof *b->scores, err),
        .logits = arena_alloc(arena, option_count, sizeof *b->logits, err),
        .entrant_count = option_count,
        .max_group = max_size(max_group, 2),
    };
    if (!b->entrants || !b->scores || !b->logits)
        return false;
    for (size_t i = 0; i < option_count; i++)
        b->entrants[i] = (struct entrant){i, i, i + 1};
    b->group_count = divide_up(option_count, b->max_group);
    return true;
}

struct group bracket_group(const struct bracket *b, size_t index)
{
    size_t first = index * b->entrant_count / b->group_count;

    return (struct group){first, (index + 1) * b->entrant_count / b->group_count - first};
}

bool bracket_contests(const struct bracket *b, size_t index)
{
    return b->group_count == 1 || bracket_group(b, index).count > 1;
}

static size_t largest_group(const struct bracket *b)
{
    return divide_up(b->entrant_count, b->group_count);
}

bool bracket_split(struct bracket *b)
{
    if (largest_group(b) <= 2)
        return false;
    b->group_count = divide_up(b->entrant_count, max_size(largest_group(b) * 2 / 3, 2));
    return true;
}

/* Until the final, a winner's logit is kept at 0, and those whom it has beaten lie below. */
static struct entrant settle_group(struct bracket *b, struct group group)
{
    const struct entrant *entrants = b->entrants + group.first;
    const float *scores = b->scores + group.first;
    size_t winner = 0;

    for (size_t i = 1; i < group.count; i++)
        if (scores[i] > scores[winner])
            winner = i;
    for (size_t i = 0; i < group.count; i++)
        for (size_t option = entrants[i].first; option < entrants[i].end; option++)
            b->logits[option] += scores[i] - (b->group_count > 1 ? scores[winner] : 0);
    return (struct entrant){entrants[winner].option, entrants[0].first,
                            entrants[group.count - 1].end};
}

void bracket_advance(struct bracket *b)
{
    for (size_t i = 0; i < b->group_count; i++)
        b->entrants[i] = settle_group(b, bracket_group(b, i));
    b->entrant_count = b->group_count;
    b->group_count = b->entrant_count > 1 ? divide_up(b->entrant_count, b->max_group) : 0;
}

size_t bracket_later_groups(const struct bracket *b)
{
    size_t total = 0;

    for (size_t left = b->group_count; left > 1; total += left)
        left = divide_up(left, largest_group(b));
    return total;
}
