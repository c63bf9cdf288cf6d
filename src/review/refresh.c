#include "review/refresh.h"

#include "review/audits.h"
#include "review/due.h"
#include "store/quality_rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    LOAD_AGAIN_SECONDS = 30,
    AUDITS_AGAIN_SECONDS = 15, /* with no new label, for texts that come again */
    ALARM_NOTE_SECONDS = 3,
    HOUR = 3600,
};

/* The least rise of a drift score that is worth a write. */
static const double DRIFT_STEP = 0.02;

/* Those of one refresh, until it swaps them for the loop's. */
struct tracked_list {
    struct tracked_question *questions;
    size_t count;
    struct arena arena;
};

static void tracked_list_cleanup(struct tracked_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        loaded_version_release(list->questions[i].standing.version);
    arena_cleanup(&list->arena);
}

/* A version that cannot serve leaves the question with none, and never with the one before. */
static void load_version(struct review_loop *loop, struct standing *s, bool is_new, double now)
{
    const struct question_state *q = &s->stored;
    double target = loop->options.max_error;
    struct error err;

    if (is_new) {
        loaded_version_release(TAKE(s->version));
        s->load_again_at = s->noted_drift = 0;
    }
    if (s->version || q->version == 0 || now < s->load_again_at)
        return;
    if (target > 0 && q->max_error > target) {
        log_warning("version %" PRId64 " of \"%.*s\" is for an error of %g%%, so it is not used",
                    q->version, STR_BRIEF(q->name), 100 * q->max_error);
        s->load_again_at = INFINITY;
    } else if ((s->version =
                    loaded_version_create(loop->db, q, &loop->options.models, loop->queue, &err))) {
        log_info("\"%.*s\" is now answered by version %" PRId64, STR_BRIEF(q->name), q->version);
    } else {
        log_error("cannot load version %" PRId64 " of \"%.*s\": %s", q->version, STR_BRIEF(q->name),
                  err.message);
        s->load_again_at = now + LOAD_AGAIN_SECONDS;
    }
}

static bool test_audits(struct review_loop *loop, struct standing *s, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    double max_error = standing_max_error(loop, s);
    bool wrong[AUDITS_TESTED], fell;
    struct db_rows rows;

    if (!store_count_random_labels(loop->db, &s->stored, &s->random_labels, err) ||
        !store_audits(loop->db, &s->stored, true, AUDITS_TESTED, &rows, &arena, err))
        return false;
    s->audits = s->audits_wrong = 0;
    for (size_t i = rows.count; i-- > 0;) {
        wrong[i] = db_row(&rows, i)[AUDIT_WRONG].integer;
        s->audits_wrong += s->audits < AUDITS_SHOWN && wrong[i];
        s->audits += s->audits < AUDITS_SHOWN;
    }

    /* A version that this replica does not use is not for it to judge. */
    bool is_judged = max_error > 0 && !s->stored.stale && (s->version || s->stored.version == 0);
    enum audit_finding finding =
        is_judged ? audits_test(wrong, rows.count, max_error) : AUDITS_FINE;

    s->is_suspect = finding != AUDITS_FINE;
    if (finding != AUDITS_MISSED)
        return true;
    s->stored.stale = true; /* here at least, even if the store cannot be told */
    if (!store_fall_back(loop->db, &s->stored, &fell, err))
        return false;
    if (fell)
        log_warning(
            "audits show that \"%.*s\" misses its error of %g%%, so its answers go to review "
            "until a new version passes",
            STR_BRIEF(s->stored.name), 100 * max_error);
    return true;
}

static bool audits_may_differ(const struct question_state *a, const struct question_state *b)
{
    return a->labels != b->labels || a->labelled_at != b->labelled_at || a->version != b->version ||
           a->stale != b->stale || a->audits_since != b->audits_since || a->fell_at != b->fell_at;
}

static void update_standing(struct review_loop *loop, struct standing *s,
                            const struct question_state *stored, struct error *err)
{
    const struct question_state before = s->stored;
    double now = db_now();

    s->stored = *stored;
    s->has_alarm_elsewhere =
        now < stored->alarm_at + 2 * (ALARM_NOTE_SECONDS + due_poll_seconds(loop->labels));
    load_version(loop, s, stored->version != before.version, now);
    if (err->kind != ERR_NONE)
        s->audits_read_at = 0;
    else if (audits_may_differ(stored, &before) || now > s->audits_read_at + AUDITS_AGAIN_SECONDS)
        s->audits_read_at = test_audits(loop, s, err) ? now : 0;
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct tracked_question *)a)->key.hex,
                  ((const struct tracked_question *)b)->key.hex);
}

/* Requests have gone on adding to the drift of those that it replaces. */
static void publish(struct review_loop *loop, struct tracked_list *fresh)
{
    struct tracked_list old = {loop->questions, loop->count, loop->arena};

    qsort(fresh->questions, fresh->count, sizeof *fresh->questions, by_key);
    pthread_mutex_lock(&loop->lock);
    for (struct tracked_question *q = fresh->questions; q < fresh->questions + fresh->count; q++) {
        const struct tracked_question *before = tracked_find(loop, &q->key);

        if (before && q->standing.version) {
            q->drift = before->drift;
            q->highest_drift = before->highest_drift;
        }
    }
    loop->questions = fresh->questions;
    loop->count = fresh->count;
    loop->arena = fresh->arena;
    pthread_mutex_unlock(&loop->lock);
    *fresh = old;
}

static bool share_drift(struct review_loop *loop, struct tracked_question *q, struct error *err)
{
    struct standing *s = &q->standing;
    double now = db_now();
    int64_t hour = (int64_t)(now / HOUR);

    pthread_mutex_lock(&loop->lock);
    double highest = q->highest_drift;
    bool alarm = q->drift.alarm && highest > 0; /* a replica that gets no traffic knows nothing */
    q->highest_drift = 0;
    pthread_mutex_unlock(&loop->lock);

    if (alarm && s->stored.alarm_at < now - HOUR)
        log_warning("the traffic for \"%.*s\" has drifted, so more of it is audited",
                    STR_BRIEF(s->stored.name));
    if (alarm && now > s->stored.alarm_at + ALARM_NOTE_SECONDS &&
        !store_note_alarm(loop->db, &q->key, err))
        return false;
    if (highest < (hour == s->noted_hour ? s->noted_drift : 0) + DRIFT_STEP)
        return true;
    s->noted_hour = hour;
    s->noted_drift = highest;
    return store_note_drift(loop->db, &q->key, s->stored.version, highest, err);
}

static bool keep_history(struct review_loop *loop, struct error *err)
{
    for (size_t i = 0; i < loop->count; i++)
        if (!share_drift(loop, &loop->questions[i], err))
            return false;
    if (!store_count_periods(loop->db, err))
        return false;
    if (db_now() < loop->cleaned_at + HOUR)
        return true;
    loop->cleaned_at = db_now();
    return store_drop_unused_periods(loop->db, err);
}

bool refresh_questions(struct review_loop *loop, struct error *err)
{
    CLEANUP(tracked_list) struct tracked_list fresh = {0};
    size_t count;
    const struct question_state *stored =
        store_question_states(loop->db, &count, &fresh.arena, err);

    if (!stored ||
        !(fresh.questions = arena_alloc(&fresh.arena, count, sizeof *fresh.questions, err)))
        return false;
    *err = (struct error){0};
    loop->labels = 0;
    for (size_t i = 0; i < count; i++)
        loop->labels += stored[i].labels;
    for (; fresh.count < count; fresh.count++) {
        struct tracked_question *q = &fresh.questions[fresh.count];
        const struct tracked_question *before = tracked_find(loop, &stored[fresh.count].key);

        q->key = stored[fresh.count].key;
        q->rank = fresh.count;
        if (before)
            q->standing = before->standing;
        loaded_version_retain(q->standing.version);
        update_standing(loop, &q->standing, &stored[fresh.count], err);
    }
    publish(loop, &fresh);
    return err->kind == ERR_NONE && keep_history(loop, err);
}
