#include "unit.h"

#include "api/question.h"
#include "base/mem.h"
#include "base/random.h"
#include "decide/rounds.h"

#include <math.h>

/* Plays a round with a model whose odds do not depend on the company, though its logits' level
 * does. Gives the groups that it was asked. */
static size_t play(struct rounds *r, const float *worth, uint64_t *seed)
{
    size_t asked = 0, next = 0;

    for (size_t g = 0; g < r->group_count; g++) {
        struct option_group group = rounds_group(r, g);
        float level = (float)random_below(seed, 20);

        assert_int_equal(group.first, next);
        assert_in_range(group.count, 1, r->max_group);
        next += group.count;
        if (!rounds_group_is_asked(r, g))
            continue;
        asked++;
        for (size_t i = group.first; i < next; i++)
            r->scores[i] = worth[r->remaining[i].option] + level;
    }
    assert_int_equal(next, r->remaining_count);
    rounds_advance(r);
    return asked;
}

static void test_rounds_give_the_odds_of_one_round(void **unused)
{
    uint64_t seed = 3;

    (void)unused;
    for (size_t trial = 0; trial < 20 * (size_t)MAX_OPTIONS; trial++) {
        CLEANUP(arena) struct arena arena = {0};
        size_t count = 1 + trial % MAX_OPTIONS, asked = 0;
        bool crowded = trial % 2;
        float worth[MAX_OPTIONS];
        struct rounds r;

        for (size_t i = 0; i < count; i++)
            worth[i] = (float)(10 * random_unit(&seed));
        assert_true(
            rounds_begin(&r, count, 2 + random_below(&seed, 30), &arena, &(struct error){0}));

        size_t foreseen = r.group_count + rounds_later_groups(&r);
        while (r.group_count > 0) {
            while (crowded && random_below(&seed, 2) && rounds_split(&r))
                ;
            asked += play(&r, worth, &seed);
        }
        for (size_t i = 0; i < count; i++)
            assert_true(fabsf((r.logits[i] - r.logits[0]) - (worth[i] - worth[0])) < 1e-4f);
        assert_true(asked > 0 && (crowded || asked <= foreseen));
    }
}

static void test_splitting_ends_at_pairs(void **unused)
{
    CLEANUP(arena) struct arena arena = {0};
    struct rounds r;

    (void)unused;
    assert_true(rounds_begin(&r, MAX_OPTIONS, MAX_OPTIONS, &arena, &(struct error){0}));
    for (size_t before = r.group_count; rounds_split(&r); before = r.group_count)
        assert_true(r.group_count > before);
    assert_int_equal(r.group_count, 128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rounds_give_the_odds_of_one_round),
        cmocka_unit_test(test_splitting_ends_at_pairs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
