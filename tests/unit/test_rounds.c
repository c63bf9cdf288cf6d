#include "unit.h"

#include "api/question.h"
#include "base/mem.h"
#include "base/random.h"
#include "decide/rounds.h"

#include <math.h>

/* Plays a round with a model whose odds do not depend on the company, though its logits' level
 * does. Gives the groups that it was asked. */
static size_t play(struct bracket *b, const float *worth, uint64_t *seed)
{
    size_t asked = 0, next = 0;

    for (size_t g = 0; g < b->group_count; g++) {
        struct group group = bracket_group(b, g);
        float level = (float)random_below(seed, 20);

        assert_int_equal(group.first, next);
        assert_in_range(group.count, 1, b->max_group);
        next += group.count;
        if (!bracket_contests(b, g))
            continue;
        asked++;
        for (size_t i = group.first; i < next; i++)
            b->scores[i] = worth[b->entrants[i].option] + level;
    }
    assert_int_equal(next, b->entrant_count);
    bracket_advance(b);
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
        struct bracket b;

        for (size_t i = 0; i < count; i++)
            worth[i] = (float)(10 * random_unit(&seed));
        assert_true(
            bracket_begin(&b, count, 2 + random_below(&seed, 30), &arena, &(struct error){0}));

        size_t foreseen = b.group_count + bracket_later_groups(&b);
        while (b.group_count > 0) {
            while (crowded && random_below(&seed, 2) && bracket_split(&b))
                ;
            asked += play(&b, worth, &seed);
        }
        for (size_t i = 0; i < count; i++)
            assert_true(fabsf((b.logits[i] - b.logits[0]) - (worth[i] - worth[0])) < 1e-4f);
        assert_true(asked > 0 && (crowded || asked <= foreseen));
    }
}

static void test_splitting_ends_at_pairs(void **unused)
{
    CLEANUP(arena) struct arena arena = {0};
    struct bracket b;

    (void)unused;
    assert_true(bracket_begin(&b, MAX_OPTIONS, MAX_OPTIONS, &arena, &(struct error){0}));
    for (size_t before = b.group_count; bracket_split(&b); before = b.group_count)
        assert_true(b.group_count > before);
    assert_int_equal(b.group_count, 128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rounds_give_the_odds_of_one_round),
        cmocka_unit_test(test_splitting_ends_at_pairs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
