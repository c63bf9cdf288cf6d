/* The cache against the file itself, under every kind of budget and of routing. */
#include "base/random.h"
#include "unit.h"
#include "weights/expert_cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { LAYERS = 5, EXPERTS = 8, COUNT = LAYERS * EXPERTS, FIRST_SIZE = 9001, SECOND_SIZE = 20011 };

struct stored {
    char path[4096];
    struct mapping file;
    struct tensor tensors[2];
};

/* Two tensors that start and end within blocks. */
static int write_file(void **state)
{
    static struct stored s;
    static char bytes[77 + COUNT * (FIRST_SIZE + SECOND_SIZE)];
    uint64_t random = 1;
    struct error err;

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)random_below(&random, 256);
    snprintf(s.path, sizeof s.path, "%s/experts-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    close(mkstemp(s.path));
    if (!file_write(s.path, (struct str){bytes, sizeof bytes}, &err) ||
        !file_map(s.path, &s.file, &err))
        return -1;
    s.tensors[0] = (struct tensor){"up", .data = (const char *)s.file.data + 77, .file = &s.file};
    s.tensors[1] = s.tensors[0];
    s.tensors[1].data = (const char *)s.tensors[0].data + (size_t)COUNT * FIRST_SIZE;
    *state = &s;
    return 0;
}

static int remove_file(void **state)
{
    struct stored *s = *state;

    mapping_cleanup(&s->file);
    return unlink(s->path);
}

static struct expert_cache *cache_of(const struct stored *s)
{
    struct error err;
    struct expert_cache *cache = expert_cache_create("model", EXPERTS, &err);

    for (size_t i = 0; i < COUNT; i++) {
        struct expert_piece pieces[EXPERT_PIECES] = {
            {&s->tensors[0], i * FIRST_SIZE, FIRST_SIZE},
            {&s->tensors[1], i * SECOND_SIZE, SECOND_SIZE},
        };

        assert_true(expert_cache_add(cache, pieces, &err));
    }
    return cache;
}

/* Each expert is chosen `tenths` times in ten. False if one could not be read. */
static bool run_pass(struct expert_cache *cache, const struct stored *s, uint64_t *random,
                     size_t tenths)
{
    bool chosen[COUNT], ok = true;
    const uint8_t *pieces[EXPERT_PIECES];

    expert_cache_begin_pass(cache);
    for (size_t first = 0; first < COUNT; first += EXPERTS) {
        for (size_t i = first; i < first + EXPERTS; i++)
            if (!(chosen[i] = random_below(random, 10) < tenths))
                expert_cache_skip(cache, i);
        for (size_t i = first; i < first + EXPERTS; i++) {
            if (!chosen[i] || !(ok = expert_cache_take(cache, i, pieces)))
                continue;
            assert_memory_equal(pieces[0], (const char *)s->tensors[0].data + i * FIRST_SIZE,
                                FIRST_SIZE);
            assert_memory_equal(pieces[1], (const char *)s->tensors[1].data + i * SECOND_SIZE,
                                SECOND_SIZE);
            expert_cache_give_back(cache, i);
        }
    }
    return ok;
}

static void test_any_budget_gives_the_bytes_and_reads_them_once(void **state)
{
    static const uint64_t budgets[] = {82000, 200000, 500000, 1100000, 2000000};
    uint64_t random = 2;
    uint64_t streamed_before = UINT64_MAX;
    struct error err;

    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        struct expert_cache *cache = cache_of(*state);
        struct expert_plan plan = expert_cache_plan(cache, budgets[i]);

        assert_true(plan.memory <= budgets[i] && plan.streamed <= streamed_before);
        assert_true(expert_cache_open(cache, budgets[i], &err));
        assert_true(run_pass(cache, *state, &random, 10));
        assert_int_equal(expert_cache_reads(cache).bytes, plan.streamed ? plan.total : 0);
        for (size_t tenths = 0; tenths <= 10; tenths += 2) {
            uint64_t before = expert_cache_reads(cache).bytes;

            assert_true(run_pass(cache, *state, &random, tenths));
            assert_true(run_pass(cache, *state, &random, tenths));
            assert_in_range(expert_cache_reads(cache).bytes - before,
                            tenths == 10 ? 2 * plan.streamed : 0, 2 * plan.streamed);
        }
        streamed_before = plan.streamed;
        expert_cache_destroy(cache);
    }
    assert_int_equal(streamed_before, 0);
}

static void test_a_budget_below_two_experts_is_refused(void **state)
{
    struct expert_cache *cache = cache_of(*state);
    struct error err;

    assert_false(expert_cache_open(cache, FIRST_SIZE + SECOND_SIZE, &err));
    assert_string_equal(err.message, "model: its experts need --expert-cache-mb 1 or more");
    expert_cache_destroy(cache);
}

static void expect_failure(struct expert_cache *cache, const struct stored *s, const char *words)
{
    uint64_t random = 3;
    struct error err;

    for (int pass = 0; pass < 2; pass++) {
        assert_false(run_pass(cache, s, &random, 10));
        assert_false(expert_cache_check(cache, &err));
        assert_non_null(strstr(err.message, words));
    }
    expert_cache_destroy(cache);
}

static void test_a_file_that_ends_too_soon_is_an_error(void **state)
{
    struct stored *s = *state;
    struct expert_cache *cache = cache_of(s);
    struct error err;

    assert_true(expert_cache_open(cache, 200000, &err));
    assert_int_equal(truncate(s->path, (off_t)s->file.size - 1), 0);
    expect_failure(cache, s, "model was truncated");
}

static void test_a_read_that_fails_is_an_error(void **state)
{
    struct stored *s = *state;
    struct expert_cache *cache = cache_of(s);
    int folder = open(".", O_RDONLY | O_CLOEXEC);
    struct error err;

    assert_true(dup2(folder, s->file.fd) >= 0); /* which every read refuses */
    close(folder);
    assert_true(expert_cache_open(cache, 200000, &err));
    expect_failure(cache, s, "model: cannot read the tensor up: Is a directory");
}

int main(void)
{
#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, write_file, remove_file)
    const struct CMUnitTest tests[] = {
        WITH_FILE(test_any_budget_gives_the_bytes_and_reads_them_once),
        WITH_FILE(test_a_budget_below_two_experts_is_refused),
        WITH_FILE(test_a_file_that_ends_too_soon_is_an_error),
        WITH_FILE(test_a_read_that_fails_is_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
