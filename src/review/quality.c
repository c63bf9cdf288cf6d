/* The body of /v1/quality. schemas/review.schema.json describes it. */
#include "api/dumps.h"
#include "api/jev.h"
#include "learn/binomial.h"
#include "review/audits.h"
#include "review/loop.h"
#include "review/refresh.h"
#include "store/quality_rows.h"

#include <inttypes.h>
#include <math.h>

enum { LATEST_ANSWERS = 1000, MOST_PERIODS = 200, HOURS_SHOWN = 48, HOUR = 3600 };

/* How long to wait for a look at the store that is under way. */
enum { PATIENCE_SECONDS = 10 };

static void add_share(struct buffer *out, const char *key, double value)
{
    buffer_printf(out, isnan(value) ? ",\"%s\":null" : ",\"%s\":%.4g", key, value);
}

static void add_time(struct buffer *out, double seconds)
{
    char text[32];

    strftime(text, sizeof text, "\"%FT%TZ\"",
             gmtime_r(&(time_t){(time_t)seconds}, &(struct tm){0}));
    buffer_add(out, str_of(text));
}

static void add_audited(struct buffer *out, size_t wrong, size_t count)
{
    struct interval interval =
        count > 0 ? binomial_interval(wrong, count) : (struct interval){NAN, NAN};

    buffer_printf(out, ",\"audited\":{\"count\":%zu,\"wrong\":%zu", count, wrong);
    add_share(out, "error", count > 0 ? (double)wrong / (double)count : NAN);
    add_share(out, "low", interval.low);
    add_share(out, "high", interval.high);
    buffer_add_char(out, '}');
}

static void add_version(struct buffer *out, const struct loaded_version *version)
{
    static const char *const keys[] = {"kind", "model", "labels", "random"};
    static const char *const shares[] = {"accuracy", "automated", "error"};

    if (!version) {
        buffer_add(out, STR(",\"version\":null"));
        return;
    }
    buffer_printf(out, ",\"version\":{\"number\":%" PRId64 ",\"created\":", version->number);
    add_time(out, version->created_at);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(version->summary, keys[i]);

        buffer_printf(out, ",\"%s\":", keys[i]);
        dumps_value(out, value ? value : json_null());
    }
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        add_share(out, shares[i], json_number_value(json_object_get(version->summary, shares[i])));
    buffer_add_char(out, '}');
}

static void add_period(struct buffer *out, const struct db_value *period, int64_t hours,
                       const struct db_rows *audits)
{
    double start = period[PERIOD_HOUR].real * HOUR, end = start + (double)hours * HOUR;
    int64_t version = period[PERIOD_VERSION].integer;
    size_t count = 0, wrong = 0;

    for (size_t i = 0; i < audits->count; i++) {
        const struct db_value *audit = db_row(audits, i);
        bool is_inside = audit[AUDIT_VERSION].integer == version &&
                         audit[AUDIT_TIME].real >= start && audit[AUDIT_TIME].real < end;

        count += is_inside;
        wrong += is_inside && audit[AUDIT_WRONG].integer;
    }
    buffer_add(out, STR("{\"time\":"));
    add_time(out, start);
    buffer_printf(out, version > 0 ? ",\"version\":%" PRId64 : ",\"version\":null", version);
    buffer_printf(out, ",\"decisions\":%" PRId64, period[PERIOD_DECISIONS].integer);
    add_share(out, "automated", period[PERIOD_AUTOMATED].real / period[PERIOD_DECISIONS].real);
    add_audited(out, wrong, count);
    add_share(out, "drift", period[PERIOD_DRIFT].real);
    buffer_add_char(out, '}');
}

static bool add_history(struct buffer *out, struct db *db, const struct question_state *question,
                        struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    int64_t hourly_from = ((int64_t)db_now() / HOUR - HOURS_SHOWN) / 24 * 24;
    struct db_rows periods, audits = {0};

    if (!store_periods(db, &question->key, hourly_from, MOST_PERIODS, &periods, &arena, err) ||
        (question->labels > 0 &&
         !store_audits(db, question, false, AUDITS_TESTED, &audits, &arena, err)))
        return false;
    buffer_add(out, STR(",\"history\":["));
    for (size_t i = 0; i < periods.count; i++) {
        const struct db_value *period = db_row(&periods, i);

        buffer_add(out, i > 0 ? STR(",") : STR(""));
        add_period(out, period, period[PERIOD_HOUR].integer < hourly_from ? 24 : 1, &audits);
    }
    buffer_add_char(out, ']');
    return true;
}

static bool add_wording(struct buffer *out, const struct db_value *asked, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct question question;
    CLEANUP(json)
    json_t *json = store_read_question(&question, asked[ASKED_NAME].bytes,
                                       asked[ASKED_DEFINITION].bytes, &arena, err);

    if (!json)
        return false;
    buffer_add(out, STR("{\"key\":"));
    dumps_string(out, asked[ASKED_KEY].bytes);
    buffer_add(out, STR(",\"id\":"));
    dumps_string(out, question.id);
    buffer_printf(out, ",\"type\":\"%s\",\"instructions\":", question_type_names[question.type]);
    dumps_string(out, question.instructions.text);
    return true;
}

static bool add_question(struct buffer *out, struct review_loop *loop, const struct db_value *asked,
                         struct error *err)
{
    struct standing unlabelled = {0};
    double automated;

    snprintf(unlabelled.stored.key.hex, sizeof unlabelled.stored.key.hex, "%s",
             asked[ASKED_KEY].bytes.data);

    const struct tracked_question *q = tracked_find(loop, &unlabelled.stored.key);
    const struct standing *s = q ? &q->standing : &unlabelled;
    double max_error = standing_max_error(loop, s);

    if (!add_wording(out, asked, err) ||
        !store_share_automated(loop->db, &s->stored.key, LATEST_ANSWERS, &automated, err))
        return false;
    buffer_printf(out, ",\"state\":\"%s\",\"decisions\":%" PRId64,
                  s->stored.stale ? "stale"
                  : s->version    ? "serving"
                                  : "collecting",
                  asked[ASKED_DECISIONS].integer);
    add_share(out, "max_error", max_error > 0 ? max_error : NAN);
    add_share(out, "automated", automated);
    add_audited(out, s->audits_wrong, s->audits);

    pthread_mutex_lock(&loop->lock);
    add_share(out, "audit_rate", tracked_audit_rate(loop, q));
    buffer_printf(out, ",\"drift\":{\"alarm\":%s", tracked_has_alarm(q) ? "true" : "false");
    add_share(out, "score", tracked_drift_score(q));
    pthread_mutex_unlock(&loop->lock);

    buffer_printf(out, "},\"labels\":{\"all\":%zu,\"random\":%zu}", s->stored.labels,
                  s->random_labels);
    add_version(out, s->version);
    if (!add_history(out, loop->db, &s->stored, err))
        return false;
    buffer_add_char(out, '}');
    return true;
}

static bool add_questions(struct buffer *out, struct review_loop *loop, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows asked;

    /* A store that is full can still be read. */
    if ((!refresh_questions(loop, err) && err->kind == ERR_MEMORY) ||
        !store_asked_questions(loop->db, QUESTIONS_SHOWN, &asked, &arena, err))
        return false;
    buffer_printf(out, "{\"learning\":%s,\"questions\":[",
                  tracked_is_refit_due(loop) ? "true" : "false");
    for (size_t i = 0; i < asked.count; i++) {
        buffer_add(out, i > 0 ? STR(",") : STR(""));
        if (!add_question(out, loop, db_row(&asked, i), err))
            return false;
    }
    buffer_add(out, STR("]}"));
    return buffer_check(out, err);
}

bool review_loop_quality(struct buffer *out, struct review_loop *loop, struct error *err)
{
    struct timespec until = {(time_t)db_now() + PATIENCE_SECONDS};

    if (pthread_mutex_timedlock(&loop->store_lock, &until) != 0)
        return fail(err, ERR_IO, "the store did not answer within %d s", PATIENCE_SECONDS);

    bool ok = add_questions(out, loop, err);
    pthread_mutex_unlock(&loop->store_lock);
    return ok;
}
