/* Which models a calibration suits. */
#include "unit.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_wording_that_is_offered_suits),
        cmocka_unit_test(test_changed_files_do_not),
        cmocka_unit_test(test_each_version_has_its_own_keys),
        cmocka_unit_test(test_a_match_names_the_fitted_wording),
        cmocka_unit_test(test_a_mapped_label_changes_the_fingerprint_and_not_the_id),
    };

    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
