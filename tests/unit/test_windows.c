#include "unit.h"

#include "base/mem.h"
#include "base/random.h"
#include "calibration/distribution.h"
#include "decide/windows.h"

#include <math.h>

enum { LONGEST = 3000, ROUNDS = 4000, WINDOWS = 3 };

/* In place of a vocabulary: a token is the index of its byte within its character. */
bool tokenizer_starts_character(const struct tokenizer *tokenizer, int32_t id)
{
    (void)tokenizer;
    return id == 0;
}

static struct window random_state(int32_t *ids, uint64_t *seed)
{
    size_t count = 0, wanted = random_below(seed, LONGEST - 4), widest = 1 + random_below(seed, 4);

    while (count < wanted)
        for (size_t i = 0, bytes = widest - random_below(seed, widest); i < bytes; i++)
            ids[count++] = (int32_t)i;
    return (struct window){ids, count};
}

static void assert_whole_characters(struct window state, struct window part, size_t room)
{
    size_t end = (size_t)(part.ids - state.ids) + part.count;

    assert_true(part.count <= room && end <= state.count);
    assert_true(part.count == 0 || part.ids[0] == 0);
    assert_true(end == state.count || state.ids[end] == 0);
}

static void test_windows_cover_every_token_and_split_no_character(void **unused)
{
    static int32_t ids[LONGEST];
    uint64_t seed = 1;

    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        struct window state = random_state(ids, &seed);
        size_t room = LEAST_WINDOW + random_below(&seed, round % 2 ? 20 : 600);
        struct windows windows = windows_cover(state.count, room);
        size_t covered = 0, read = 0;

        assert_int_equal(windows.count == 1, state.count <= room);
        for (size_t i = 0; i < windows.count; i++) {
            struct window window = windows_at(&windows, NULL, state, i);
            size_t first = (size_t)(window.ids - ids);

            assert_whole_characters(state, window, room);
            assert_true(first <= covered && first + window.count >= covered);
            if (i > 0 && room >= 128) /* a phrase on the edge is whole in one of the two */
                assert_true(covered - first >= 26);
            covered = first + window.count;
            read += window.count;
        }
        assert_int_equal(covered, state.count);
        assert_true(3 * read <= 4 * state.count + 3 * room);
    }
}

static void test_a_cut_keeps_all_the_characters_that_fit(void **unused)
{
    static int32_t ids[LONGEST];
    uint64_t seed = 2;

    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        struct window state = random_state(ids, &seed);
        size_t room = LEAST_WINDOW + random_below(&seed, 600);
        bool keep_end = round % 2;
        struct windows windows = windows_cut(NULL, state, room, keep_end);
        struct window kept = windows_at(&windows, NULL, state, 0);

        assert_int_equal(windows.count, 1);
        assert_int_equal(windows.length, kept.count);
        assert_whole_characters(state, kept, room);
        assert_true(state.count <= room ? kept.count == state.count : kept.count + 3 >= room);
        assert_ptr_equal(kept.ids, keep_end ? ids + state.count - kept.count : ids);
    }
}

/* Each window's one feature is its index. */
static void expect_blend(enum question_type type, enum combine rule, const double (*windows)[3],
                         const double *expected, double feature)
{
    struct question question = {
        .type = type, .option_count = type == QUESTION_NOUL ? 2 : 3, .combine = rule};
    CLEANUP(arena) struct arena arena = {0};
    struct combiner combiner;
    float result[3], logits[3];
    double p[3];

    assert_true(
        combiner_begin(&combiner, &question, WINDOWS, 1, result, &arena, &(struct error){0}));
    for (size_t w = 0; w < WINDOWS; w++) {
        for (size_t i = 0; i < question.option_count; i++)
            logits[i] =
                distribution_logit(windows[w][i]) + (float)w; /* logits have no fixed level */
        combiner_add(&combiner, logits, &(float){(float)w});
    }
    distribution_softmax(p, result, question.option_count);
    for (size_t i = 0; i < question.option_count; i++)
        assert_true(fabs(p[i] - expected[i]) < 1e-6);
    assert_true(fabs(combiner.features[0] - feature) < 1e-6);
}

static void test_a_noul_takes_its_highest_lowest_or_mean_window(void **unused)
{
    static const double windows[WINDOWS][3] = {{0.9, 0.1}, {0.7, 0.3}, {0.2, 0.8}};

    (void)unused;
    expect_blend(QUESTION_NOUL, COMBINE_DEFAULT, windows, windows[2], 2);
    expect_blend(QUESTION_NOUL, COMBINE_ANY, windows, windows[2], 2);
    expect_blend(QUESTION_NOUL, COMBINE_ALL, windows, windows[0], 0);
    expect_blend(QUESTION_NOUL, COMBINE_MEAN, windows, (double[]){0.6, 0.4}, 1);
}

static const double SPREAD[WINDOWS][3] = {{0.1, 0.2, 0.7}, {0.3, 0.6, 0.1}, {0.8, 0.1, 0.1}};
static const double SPREAD_MEAN[] = {0.4, 0.3, 0.3};

static void test_a_score_takes_its_highest_lowest_or_mean_window(void **unused)
{
    (void)unused;
    expect_blend(QUESTION_SCORE, COMBINE_DEFAULT, SPREAD, SPREAD_MEAN, 1);
    expect_blend(QUESTION_SCORE, COMBINE_MEAN, SPREAD, SPREAD_MEAN, 1);
    expect_blend(QUESTION_SCORE, COMBINE_ANY, SPREAD, SPREAD[0], 0);
    expect_blend(QUESTION_SCORE, COMBINE_ALL, SPREAD, SPREAD[2], 2);
}

static void test_each_option_of_a_choice_takes_its_own(void **unused)
{
    (void)unused;
    expect_blend(QUESTION_CHOICE, COMBINE_DEFAULT, SPREAD, SPREAD_MEAN, 1);
    expect_blend(QUESTION_CHOICE, COMBINE_MEAN, SPREAD, SPREAD_MEAN, 1);
    expect_blend(QUESTION_CHOICE, COMBINE_ANY, SPREAD, (double[]){8 / 21., 6 / 21., 7 / 21.}, 1);
    expect_blend(QUESTION_CHOICE, COMBINE_ALL, SPREAD, (double[]){1 / 3., 1 / 3., 1 / 3.}, 1);
}

static void test_windows_that_rule_out_every_option_still_give_a_distribution(void **unused)
{
    static const double windows[WINDOWS][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

    (void)unused;
    expect_blend(QUESTION_CHOICE, COMBINE_ALL, windows, (double[]){1 / 3., 1 / 3., 1 / 3.}, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_windows_cover_every_token_and_split_no_character),
        cmocka_unit_test(test_a_cut_keeps_all_the_characters_that_fit),
        cmocka_unit_test(test_a_noul_takes_its_highest_lowest_or_mean_window),
        cmocka_unit_test(test_a_score_takes_its_highest_lowest_or_mean_window),
        cmocka_unit_test(test_each_option_of_a_choice_takes_its_own),
        cmocka_unit_test(test_windows_that_rule_out_every_option_still_give_a_distribution),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
