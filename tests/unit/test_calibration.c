/* Which models a calibration suits. */
#include "unit.h"

#include "calibration/alike.h"
#include "calibration/calibration.h"

static const struct identity MODEL = {.name = "m",
                                      .weights = "ab",
                                      .files = "cd",
                                      .family = "t5",
                                      .wording = "short",
                                      .wordings = (const char *const[]){"1", "short", NULL},
                                      .variant = "",
                                      .precision = "f32"};

static struct calibration *parse(int version, const char *model_keys)
{
    struct error err = {0};
    CLEANUP(mem)
    char *text = mem_printf(
        &err,
        "{\"format\": \"umpire-calibration\", \"version\": %d, \"models\": [{\"name\": \"old\", "
        "\"family\": \"t5\", \"weights\": \"ab\", \"variant\": \"\", \"precision\": \"f32\", "
        "\"features\": 0, %s}], \"questions\": [{\"type\": \"choice\", \"options\": [{\"name\": "
        "\"a\"}], \"views\": [{\"scale\": 1}]}]}",
        version, model_keys);

    return calibration_parse(str_of(text), "file", &err);
}

static bool suits(int version, const char *model_keys)
{
    CLEANUP(calibration) struct calibration *calibration = parse(version, model_keys);

    assert_non_null(calibration);
    return calibration_suits(calibration, &MODEL, 1, &(struct error){0});
}

static void test_any_wording_that_is_offered_suits(void **state)
{
    (void)state;
    assert_true(suits(1, "\"prompt_version\": 1"));
    assert_true(suits(2, "\"wording\": \"1\""));
    assert_true(suits(2, "\"wording\": \"short\""));
    assert_false(suits(1, "\"prompt_version\": 2"));
    assert_false(suits(2, "\"wording\": \"long\""));
}

static void test_changed_files_do_not(void **state)
{
    (void)state;
    assert_true(suits(2, "\"wording\": \"1\", \"files\": \"cd\""));
    assert_false(suits(2, "\"wording\": \"1\", \"files\": \"ce\""));
}

static void test_each_version_has_its_own_keys(void **state)
{
    (void)state;
    assert_null(parse(1, "\"prompt_version\": 1, \"files\": \"cd\""));
    assert_null(parse(2, "\"prompt_version\": 1"));
}

static void test_a_match_names_the_fitted_wording(void **state)
{
    CLEANUP(calibration) struct calibration *calibration = parse(1, "\"prompt_version\": 1");
    CLEANUP(arena) struct arena arena = {0};
    struct question question = {.type = QUESTION_CHOICE,
                                .options = &(struct question_option){.name = STR("a")},
                                .option_count = 1};
    struct fit_match match;
    size_t count;

    (void)state;
    assert_true(calibration_match(calibration, &question, &match, &arena, &(struct error){0}));
    assert_string_equal(match.wordings[0], "1");
    assert_string_equal(match.text_format, "plain");
    assert_string_equal(calibration_models(calibration, &count)->name, "old");
    assert_int_equal(count, 1);
}

static void test_a_mapped_label_changes_the_fingerprint_and_not_the_id(void **state)
{
    CLEANUP(calibration) struct calibration *a = parse(2, "\"wording\": \"1\"");
    CLEANUP(calibration) struct calibration *b = parse(2, "\"wording\": \"1\"");

    (void)state;
    assert_string_equal(calibration_fingerprint(a), calibration_id(a));
    assert_true(calibration_map_label(a, STR("a"), STR("x"), &(struct error){0}));
    assert_true(calibration_map_label(b, STR("a"), STR("y"), &(struct error){0}));
    assert_string_equal(calibration_id(a), calibration_id(b));
    assert_string_not_equal(calibration_fingerprint(a), calibration_fingerprint(b));
}

#define MODELS(weights)                                                          \
    "\"models\": [{\"name\": \"m\", \"family\": \"t5\", \"weights\": \"" weights \
    "\", \"variant\": "                                                          \
    "\"\", \"precision\": \"f32\", \"features\": 0, \"wording\": \"1\"}]"
#define CHOICE(name) \
    "\"type\": \"choice\", \"options\": [{\"name\": \"" name "\"}], \"views\": [{\"scale\": 1}]"

static const char *format_of_match(const struct calibration *part, const char *option)
{
    CLEANUP(arena) struct arena arena = {0};
    struct question question = {.options = &(struct question_option){.name = str_of(option)},
                                .option_count = 1};
    struct fit_match match;

    assert_true(calibration_match(part, &question, &match, &arena, &(struct error){0}));
    return match.fit ? match.text_format : "no fit";
}

static void test_each_list_of_models_is_a_part(void **state)
{
    // clang-format off
    CLEANUP(calibration) struct calibration *first = calibration_parse(
        STR("{\"format\": \"umpire-calibration\", \"version\": 2, \"text_format\": \"html\", "
            MODELS("ab") ", \"questions\": [{" CHOICE("a") "}, {" CHOICE("b") ", " MODELS("ef") "}, {"
            CHOICE("c") ", " MODELS("ab") "}]}"), "file", &(struct error){0});
    // clang-format on
    struct calibration *second = calibration_next_part(first);

    (void)state;
    assert_null(calibration_next_part(second));
    assert_true(calibration_suits(first, &MODEL, 1, &(struct error){0}));
    assert_false(calibration_suits(second, &MODEL, 1, &(struct error){0}));
    assert_string_equal(format_of_match(first, "c"), "html");
    assert_string_equal(format_of_match(first, "b"), "no fit");
    assert_true(calibration_map_label(first, STR("b"), STR("x"), &(struct error){0}));
    assert_string_equal(format_of_match(second, "x"), "html");
    assert_string_equal(calibration_id(first), calibration_id(second));
    assert_string_equal(calibration_fingerprint(first), calibration_fingerprint(second));
}

static void test_a_match_says_whether_it_is_exact(void **state)
{
    CLEANUP(calibration) struct calibration *calibration = parse(1, "\"prompt_version\": 1");
    CLEANUP(arena) struct arena arena = {0};
    struct question_option option = {.name = STR("a")};
    struct question question = {.options = &option, .option_count = 1};
    struct fit_match match;

    (void)state;
    assert_true(calibration_match(calibration, &question, &match, &arena, &(struct error){0}));
    assert_true(match.fit && match.is_exact);
    option.name = STR("A.");
    assert_true(calibration_match(calibration, &question, &match, &arena, &(struct error){0}));
    assert_true(match.fit && !match.is_exact);
}

static bool names_are_alike(const char *const pair[2])
{
    struct question_option options[] = {{.name = str_of(pair[0])}, {.name = str_of(pair[1])}};
    struct question a = {.options = options, .option_count = 1};
    struct question b = {.options = options + 1, .option_count = 1};

    return questions_alike(&a, &b, ALIKE_LOOSELY, (size_t[MAX_OPTIONS]){0});
}

static void test_only_punctuation_without_a_meaning_is_ignored(void **state)
{
    static const char *const same[][2] = {
        {"Is it urgent?", " is it  URGENT"},
        {"e-mail, or post", "email or post."},
        {"over 100", "Over 100!"},
        {"top-5", "top 5"},
        {"a 5-star stay", "a 5 star stay"},
        {"1 to 5", "(1 to 5)"},
        {"1  5", "1 5"},
        {"late - or lost", "late, or lost"},
        {"Срочно?", "срочно"},
        {"紧急，还是不急？", "紧急还是不急"},
        {"below: -5", "below -5."},
        {"grade A-?", "grade A-"},
        {"say \"no\"", "say “no”"},
        {"- late", "late"},
    };
    static const char *const different[][2] = {
        {"C++", "C#"},
        {"C＃", "C"},
        {"> 100", "< 100"},
        {"-1", "1"},
        {"x != 1", "x = 1"},
        {"is !done", "is done"},
        {"below –5", "below 5"},
        {"低于-5", "低于5"},
        {"-$5", "$5"},
        {"-.5", ".5"},
        {".5", "5"},
        {"1, 5", "15"},
        {"1 - 5", "15"},
        {"1, 5", "1,5"},
        {"１．５", "１５"},
        {"١٫٥", "١٥"},
        {"grade A-?", "grade A?"},
        {"rated *", "rated ***"},
        {"5％", "5"},
        {"has \"?\"", "has \"!\""},
        {"紧急", "不急"},
        {":)", ":("},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(same); i++)
        if (!names_are_alike(same[i]))
            fail_msg("%s is taken for another question than %s", same[i][0], same[i][1]);
    for (size_t i = 0; i < COUNT_OF(different); i++)
        if (names_are_alike(different[i]))
            fail_msg("%s is taken for %s", different[i][0], different[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_wording_that_is_offered_suits),
        cmocka_unit_test(test_changed_files_do_not),
        cmocka_unit_test(test_a_match_says_whether_it_is_exact),
        cmocka_unit_test(test_only_punctuation_without_a_meaning_is_ignored),
        cmocka_unit_test(test_each_list_of_models_is_a_part),
        cmocka_unit_test(test_each_version_has_its_own_keys),
        cmocka_unit_test(test_a_match_names_the_fitted_wording),
        cmocka_unit_test(test_a_mapped_label_changes_the_fingerprint_and_not_the_id),
    };

    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
