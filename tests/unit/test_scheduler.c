/* The scheduler with real threads, over a model that only notes what each pass holds. Callers line
 * up behind a pass that is held up, so the order of passes does not depend on timing. */
#include "unit.h"

#include "decide/scheduler.h"
#include "family/model.h"
#include "family/model_run.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* At a second for each token, a pass aims at its least size: PER_PASS sequences of LENGTH. */
enum { LENGTH = 64, PER_PASS = 8, PASS_LIMIT = 1024, MOST_SEQUENCES = 80, MOST_CALLERS = 40 };

struct caller {
    const struct model *model;
    struct sequence sequences[MOST_SEQUENCES];
    size_t count;
    struct call call;
    struct error error;
    pthread_t thread;

    size_t runs[MOST_SEQUENCES], computed; /* how often each sequence ran, and all of them */
    size_t first_pass, last_pass;          /* from 1 */
};

static const struct model MODEL = {.limits.tokens = PASS_LIMIT};
static const struct model OTHER_MODEL = {.limits.tokens = PASS_LIMIT};
static const struct model BLOCKER = {.limits.tokens = PASS_LIMIT};

static struct {
    struct scheduler *scheduler;
    struct caller callers[MOST_CALLERS];
    size_t caller_count, passes;
    atomic_bool hold; /* keeps the blocker in its pass */
    bool unsound;     /* cmocka's assertions work only on its own thread */
} scene;

void model_run(const struct model *model, const struct sequence *const *sequences, size_t count)
{
    size_t tokens = 0;

    if (model == &BLOCKER) {
        while (scene.hold)
            sched_yield();
        return;
    }
    scene.passes++;
    for (size_t i = 0; i < count; i++) {
        struct caller *c = (struct caller *)sequences[i]->detail;
        bool has_prefix = !sequences[i]->parent;

        for (size_t k = 0; k < i; k++)
            has_prefix |= sequences[k] == sequences[i]->parent;
        tokens += sequences[i]->length;
        scene.unsound |= !has_prefix || c->model != model || tokens > model->limits.tokens;
        c->runs[sequences[i] - c->sequences]++;
        c->computed++;
        c->first_pass = c->first_pass ? c->first_pass : scene.passes;
        c->last_pass = scene.passes;
    }
}

bool model_check_intact(const struct model *model, struct error *err)
{
    (void)model, (void)err;
    return true;
}

static void *make_call(void *caller)
{
    struct caller *c = caller;
    const struct sequence *list[MOST_SEQUENCES];

    for (size_t i = 0; i < c->count; i++)
        list[i] = &c->sequences[i];
    scheduler_run(scene.scheduler, &(struct scheduler_work){c->model, 1, list, c->count}, &c->call,
                  &c->error);
    return NULL;
}

static struct caller *add_caller(size_t count)
{
    struct caller *c = &scene.callers[scene.caller_count++];

    c->model = &MODEL;
    c->count = count;
    for (size_t i = 0; i < count; i++)
        c->sequences[i] = (struct sequence){.length = LENGTH, .detail = c};
    return c;
}

static void run_all(void)
{
    struct caller blocker = {.model = &BLOCKER, .count = 1, .sequences[0].length = 1};

    make_call(&blocker); /* two passes in all, so that the next is the longest waiter's turn */
    scene.hold = true;
    assert_int_equal(pthread_create(&blocker.thread, NULL, make_call, &blocker), 0);
    while (scheduler_stats(scene.scheduler).waiting == 0)
        sched_yield();
    for (size_t i = 0; i < scene.caller_count; i++) {
        struct caller *c = &scene.callers[i];

        assert_int_equal(pthread_create(&c->thread, NULL, make_call, c), 0);
        while (scheduler_stats(scene.scheduler).waiting <= i + 1)
            sched_yield();
    }
    scene.hold = false;
    pthread_join(blocker.thread, NULL);
    for (size_t i = 0; i < scene.caller_count; i++)
        pthread_join(scene.callers[i].thread, NULL);
    assert_false(scene.unsound);
    assert_int_equal(scheduler_stats(scene.scheduler).passes, scene.passes + 2);
    assert_int_equal(scheduler_stats(scene.scheduler).waiting, 0);
}

static void assert_each_ran_once(const struct caller *c)
{
    assert_int_equal(c->error.kind, ERR_NONE);
    for (size_t i = 0; i < c->count; i++)
        assert_int_equal(c->runs[i], 1);
}

static void test_callers_that_wait_together_share_full_passes(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < 32; i++)
        add_caller(1);
    run_all();
    assert_int_equal(scene.passes, 32 / PER_PASS);
    for (size_t i = 0; i < 32; i++) {
        assert_each_ran_once(&scene.callers[i]);
        assert_int_equal(scene.callers[i].last_pass, 1 + i / PER_PASS);
    }
}

static void test_a_pass_holds_one_model(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < 8; i++)
        add_caller(1)->model = i % 2 ? &OTHER_MODEL : &MODEL;
    run_all();
    assert_int_equal(scene.passes, 2);
}

static void test_a_short_call_behind_long_ones_waits_for_one_pass(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < 20; i++)
        add_caller(MOST_SEQUENCES);

    const struct caller *brief = add_caller(1);
    run_all();
    assert_int_equal(brief->last_pass, 2);
    for (size_t i = 0; i < scene.caller_count; i++)
        assert_each_ran_once(&scene.callers[i]);
}

static void test_short_calls_do_not_keep_a_longer_one_from_its_turn(void **unused)
{
    (void)unused;
    for (size_t i = 0; i < MOST_CALLERS; i++)
        add_caller(i == 10 ? PER_PASS : PER_PASS - 1);
    run_all();
    assert_int_equal(scene.passes, MOST_CALLERS);
    assert_int_equal(scene.callers[10].last_pass, 11);
}

static void test_a_prefix_is_repeated_only_where_a_pass_cannot_hold_its_branches(void **unused)
{
    const size_t branches = PASS_LIMIT / LENGTH - 1;
    struct caller *whole = add_caller(1 + branches), *split = add_caller(1 + 3 * branches);

    (void)unused;
    for (struct caller *c = whole; c <= split; c++)
        for (size_t i = 1; i < c->count; i++)
            c->sequences[i].parent = c->sequences;
    run_all();
    assert_each_ran_once(whole);
    assert_int_equal(split->runs[0], 3);
    assert_int_equal(split->computed, 3 + 3 * branches);
}

static bool leaves_once_begun(void *caller)
{
    return ((struct caller *)caller)->computed > 0;
}

static void test_work_is_dropped_when_its_caller_or_its_time_has_gone(void **unused)
{
    struct caller *leaving = add_caller(MOST_SEQUENCES), *late = add_caller(1);
    const struct caller *patient = add_caller(MOST_SEQUENCES);

    (void)unused;
    leaving->call = (struct call){.abandoned = leaves_once_begun, .context = leaving};
    late->call.deadline = 1e-9;
    run_all();
    assert_int_equal(leaving->error.kind, ERR_CANCELLED);
    assert_int_equal(leaving->computed, PER_PASS);
    assert_int_equal(late->error.kind, ERR_DEADLINE);
    assert_int_equal(late->computed, 0);
    assert_each_ran_once(patient);
}

static void test_a_full_queue_refuses_only_newcomers(void **unused)
{
    struct queue_place first = {0}, second = {0}, third = {0};
    struct error err = {0};

    (void)unused;
    assert_true(scheduler_admit(scene.scheduler, &first, 75, 0.75, &err));
    assert_true(scheduler_admit(scene.scheduler, &second, 75, 0.75, &err));
    assert_false(scheduler_admit(scene.scheduler, &third, 20, 0.2, &err));
    assert_int_equal(err.kind, ERR_BUSY);
    assert_true(scheduler_admit(scene.scheduler, &first, 50, 0.5, &err));
    assert_int_equal(scheduler_stats(scene.scheduler).tokens, 125);
    scheduler_leave(scene.scheduler, &second);
    assert_true(scheduler_admit(scene.scheduler, &third, 20, 0.2, &err));
    assert_int_equal(scheduler_stats(scene.scheduler).requests, 2);
}

static void test_a_full_queue_keeps_bounded_room_for_shorter_requests(void **unused)
{
    struct queue_place places[200] = {0};
    struct error err = {0};

    (void)unused;
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(scheduler_admit(scene.scheduler, &places[i], 16, 0.125, &err), i < 9);
    for (size_t i = 0; i < 100; i++)
        assert_int_equal(scheduler_admit(scene.scheduler, &places[100 + i], 1, 0.125 / 16, &err),
                         i < 15);
    assert_int_equal(scheduler_stats(scene.scheduler).tokens, 9 * 16 + 15);
}

static int set_scene(void **unused)
{
    (void)unused;
    memset(&scene, 0, sizeof scene);
    scene.scheduler = scheduler_create(&(struct engine_options){.threads = 1}, &(struct error){0});
    return !scene.scheduler;
}

static int clear_scene(void **unused)
{
    (void)unused;
    scheduler_release(scene.scheduler);
    return 0;
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_scene, clear_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(test_callers_that_wait_together_share_full_passes),
        SCENE(test_a_pass_holds_one_model),
        SCENE(test_a_short_call_behind_long_ones_waits_for_one_pass),
        SCENE(test_short_calls_do_not_keep_a_longer_one_from_its_turn),
        SCENE(test_a_prefix_is_repeated_only_where_a_pass_cannot_hold_its_branches),
        SCENE(test_work_is_dropped_when_its_caller_or_its_time_has_gone),
        SCENE(test_a_full_queue_refuses_only_newcomers),
        SCENE(test_a_full_queue_keeps_bounded_room_for_shorter_requests),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
