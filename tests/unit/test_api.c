#include "unit.h"

#include "api/answer.h"
#include "api/jev.h"
#include "base/mem.h"
#include "base/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void expect_dump(const char *input, const char *expected)
{
    CLEANUP(json) json_t *value = json_loads(input, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    CLEANUP(buffer) struct buffer out = {0};

    dumps_value(&out, value);
    assert_string_equal(buffer_str(&out).data, expected);
}

static void values_are_written_as_python_writes_them(void **state)
{
    (void)state;
    expect_dump("{\"b\":[1,true,null,{}],\"a\":[]}", "{\"b\": [1, true, null, {}], \"a\": []}");
    expect_dump("\"\\u0000\\u001f\\b\\f\\n\\r\\t\\\"\\\\\\/\\u00e9\\u007f\"",
                "\"\\u0000\\u001f\\b\\f\\n\\r\\t\\\"\\\\/\xc3\xa9\x7f\"");
    expect_dump("[-0,-0.0,1e5,1.50,0.1,0.0001,0.00001]",
                "[0, -0.0, 100000.0, 1.5, 0.1, 0.0001, 1e-05]");
    expect_dump("[1E16,9999999999999998.0,0.30000000000000004,1e23,5e-324,-1.5e300]",
                "[1e+16, 9999999999999998.0, 0.30000000000000004, 1e+23, 5e-324, -1.5e+300]");
}

static void reals_read_back_exactly(void **state)
{
    CLEANUP(buffer) struct buffer out = {0};
    uint64_t seed = 1;

    (void)state;
    for (int i = 0; i < 20000; i++) {
        double value = ldexp(random_unit(&seed) - 0.5, (int)random_below(&seed, 160) - 80);

        buffer_clear(&out);
        dumps_real(&out, value);
        assert_true(strtod(out.data, NULL) == value);
    }
}

/* The first four are replies of hosted Jev, which prints two decimals. */
static void confidence_follows_jev(void **state)
{
    const struct {
        enum question_type type;
        size_t count;
        double p[4], expected;
    } cases[] = {
        {QUESTION_CHOICE, 3, {0.68, 0.28, 0.04}, 0.52},
        {QUESTION_CHOICE, 3, {0.61, 0.39, 0}, 0.415},
        {QUESTION_SCORE, 4, {0, 0.04, 0.95, 0.01}, 0.95},
        {QUESTION_SCORE, 4, {0.02, 0.16, 0.46, 0.36}, 0.44},
        {QUESTION_SCORE, 3, {0.5, 0, 0.5}, 0},
        {QUESTION_SCORE, 1, {1}, 1},
        {QUESTION_CHOICE, 1, {1}, 1},
        {QUESTION_NOUL, 2, {0.9, 0.1}, 0.8},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(fabs(answer_confidence(cases[i].type, cases[i].p, cases[i].count) -
                         cases[i].expected) < 1e-9);
}

static void check_printed(const struct question *question, const double *p)
{
    const struct answer answer = {question, p, .calibration = "none"};
    CLEANUP(buffer) struct buffer out = {0};
    double printed[MAX_OPTIONS] = {0}, sum = 0;

    reply_write(&out, &(struct reply){"m", "f", &answer, 1});

    CLEANUP(json) json_t *reply = json_loads(out.data, 0, NULL);
    const json_t *written = json_object_get(json_object_get(reply, "answers"), "q");

    for (size_t i = 0; i < question->option_count; i++) {
        printed[i] = json_real_value(json_object_get(json_object_get(written, "probabilities"),
                                                     question->options[i].name.data));
        sum += printed[i];
        assert_true(fabs(printed[i] - p[i]) < 1.001e-6);
        assert_true(i == 0 || (p[i] - p[i - 1]) * (printed[i] - printed[i - 1]) >= 0);
    }
    assert_true(fabs(sum - 1) < 1e-12);
    assert_string_equal(
        json_string_value(json_object_get(written, "choice")),
        question->options[answer_top_option(printed, question->option_count)].name.data);
}

static void printed_probabilities_keep_their_sum_and_order(void **state)
{
    struct question_option options[MAX_OPTIONS] = {0};
    char names[MAX_OPTIONS][4];
    uint64_t seed = 2;

    (void)state;
    for (size_t i = 0; i < MAX_OPTIONS; i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        options[i].name = str_of(names[i]);
    }
    for (size_t count = 1; count <= MAX_OPTIONS; count++) {
        for (int sharpness = 0; sharpness <= 60; sharpness += 30) {
            double p[MAX_OPTIONS], sum = 0;

            for (size_t i = 0; i < count; i++)
                sum += p[i] = exp(sharpness * random_unit(&seed));
            for (size_t i = 0; i < count; i++)
                p[i] /= sum;
            check_printed(&(struct question){STR("q"), .options = options, .option_count = count},
                          p);
        }
    }
}

static void fail_each_allocation(const char *text, size_t state_length, bool persistently)
{
    size_t live = mem_live_blocks();
    bool parsed = false;

    for (long allowed = 0; !parsed; allowed++) {
        struct parsed p = {0};
        struct error err;

        mem_fail_after(allowed, persistently);
        parsed = request_parse(&p, str_of(text), &err);
        mem_fail_after(-1, false);
        if (parsed)
            assert_int_equal(p.request.state.text.length, state_length);
        else
            assert_int_equal(err.kind, ERR_MEMORY);
        parsed_cleanup(&p);
        assert_int_equal(mem_live_blocks(), live);
    }
}

/* Whichever byte a reallocation falls on, a failure must not drop it or pass for bad JSON. */
static void parsing_survives_each_failed_allocation(void **state)
{
    (void)state;
    for (int length = 1; length < 70; length++) {
        char text[512];

        snprintf(text, sizeof text,
                 "{\"state\":\"%0*dé\\u00e9\",\"n\":1.%0*d,\"questions\":{\"q\":{\"type\":\"noul\","
                 "\"instructions\":[1]}}}",
                 length, 0, 3 * length, 0);
        fail_each_allocation(text, (size_t)length + 4, false);
        fail_each_allocation(text, (size_t)length + 4, true);
    }
}

static void each_value_counts_once(void **state)
{
    (void)state;
    assert_int_equal(json_count_values(STR("7")), 1);
    assert_int_equal(json_count_values(STR("[{}, [ ], {\n}]")), 4);
    assert_int_equal(json_count_values(STR("{\"a,[\\\"\": [\"\\\\\", [\"]\"]], \"b\": null}")), 6);
}

/* A store's `answers.reasons` is a mask of them. Only ever add to this list. */
static void reasons_keep_their_bits(void **state)
{
    static const char *const stored[] = {
        "disagreement",   "low_confidence", "check_failed",    "uncalibrated",
        "no_threshold",   "truncated",      "windowed",        "unsupported_language",
        "unknown_tokens", "empty_state",    "off_format",      "quoted_text",
        "unfamiliar",     "stale",          "unclear_question"};

    (void)state;
    assert_int_equal(REASON_COUNT, COUNT_OF(stored));
    for (size_t bit = 0; bit < COUNT_OF(stored); bit++) {
        assert_string_equal(reason_names[bit], stored[bit]);
        assert_int_equal(REASON_BIT(bit), 1u << bit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_written_as_python_writes_them),
        cmocka_unit_test(reals_read_back_exactly),
        cmocka_unit_test(confidence_follows_jev),
        cmocka_unit_test(printed_probabilities_keep_their_sum_and_order),
        cmocka_unit_test(parsing_survives_each_failed_allocation),
        cmocka_unit_test(each_value_counts_once),
        cmocka_unit_test(reasons_keep_their_bits),
    };

    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
