/* The loop's part of /metrics. */
#include "learn/binomial.h"
#include "review/loop.h"
#include "review/state.h"

#include <math.h>

enum { ID_BYTES = 100, SHORT_KEY_DIGITS = 8 };

enum gauge {
    VERSION,
    STALE,
    DRIFT_SCORE,
    DRIFT_ALARM,
    AUDIT_RATE,
    MAX_ERROR,
    AUDITS,
    AUDITED_ERROR,
    ERROR_LOW,
    ERROR_HIGH,
    GAUGE_COUNT
};

static const struct {
    const char *name, *help;
} gauges[GAUGE_COUNT] = {
    [VERSION] = {"version", "The version that answers here; 0 for none."},
    [STALE] = {"stale", "1 while audits have sent all its answers to review."},
    [DRIFT_SCORE] = {"drift_score", "From 0 to 2; an alarm begins at 1."},
    [DRIFT_ALARM] = {"drift_alarm", "1 while its traffic is unlike the version's sample."},
    [AUDIT_RATE] = {"audit_rate", "The share of its traffic that is drawn for review."},
    [MAX_ERROR] = {"max_error", "The share of its confident answers that may be wrong."},
    [AUDITS] = {"audits", "The labelled, confident answers that the audited error rests on."},
    [AUDITED_ERROR] = {"audited_error", "The share of those that was wrong."},
    [ERROR_LOW] = {"audited_error_low", "The lower end of its 95% interval."},
    [ERROR_HIGH] = {"audited_error_high", "The upper end of its 95% interval."},
};

/* NaN if there is no such figure. */
static double measure(const struct review_loop *loop, const struct tracked_question *q,
                      enum gauge g)
{
    const struct standing *s = &q->standing;
    double max_error = standing_max_error(loop, s);
    struct interval interval =
        s->audits > 0 ? binomial_interval(s->audits_wrong, s->audits) : (struct interval){NAN, NAN};
    const double values[GAUGE_COUNT] = {
        [VERSION] = s->version ? (double)s->version->number : 0,
        [STALE] = s->stored.stale,
        [DRIFT_SCORE] = tracked_drift_score(q),
        [DRIFT_ALARM] = tracked_has_alarm(q),
        [AUDIT_RATE] = tracked_audit_rate(loop, q),
        [MAX_ERROR] = max_error > 0 ? max_error : NAN,
        [AUDITS] = (double)s->audits,
        [AUDITED_ERROR] = s->audits > 0 ? (double)s->audits_wrong / (double)s->audits : NAN,
        [ERROR_LOW] = interval.low,
        [ERROR_HIGH] = interval.high,
    };

    return values[g];
}

/* An id is a client's text. The key tells apart those that this makes alike. */
static void add_labels(struct buffer *out, const struct tracked_question *q, bool shows_names)
{
    struct str id =
        shows_names ? q->standing.stored.name : (struct str){q->key.hex, SHORT_KEY_DIGITS};

    buffer_add(out, STR("{question=\""));
    for (const char *c = id.data; c < id.data + id.length && c < id.data + ID_BYTES; c++)
        buffer_add(out,
                   *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? STR("_") : (struct str){c, 1});
    buffer_printf(out, "\",key=\"%s\"}", q->key.hex);
}

static void add_gauge(struct buffer *out, const struct review_loop *loop, enum gauge g,
                      bool shows_names)
{
    const char *name = gauges[g].name;

    buffer_printf(out, "# HELP umpire_question_%s %s\n# TYPE umpire_question_%s gauge\n", name,
                  gauges[g].help, name);
    for (const struct tracked_question *q = loop->questions; q < loop->questions + loop->count;
         q++) {
        double value = q->rank < QUESTIONS_SHOWN ? measure(loop, q, g) : NAN;

        if (isnan(value))
            continue;
        buffer_printf(out, "umpire_question_%s", name);
        add_labels(out, q, shows_names);
        buffer_printf(out, " %.6g\n", value);
    }
}

void review_loop_metrics(struct buffer *out, struct review_loop *loop, bool shows_names)
{
    size_t refits = 0, failures = 0;

    pthread_mutex_lock(&loop->lock);
    for (enum gauge g = 0; loop->count > 0 && g < GAUGE_COUNT; g++)
        add_gauge(out, loop, g, shows_names);
    for (size_t i = 0; i < loop->count; i++) {
        refits += loop->questions[i].standing.stored.refits;
        failures += loop->questions[i].standing.stored.failures;
    }
    buffer_printf(out,
                  "# HELP umpire_refit_running 1 while a refit is due or under way.\n"
                  "# TYPE umpire_refit_running gauge\n"
                  "umpire_refit_running %d\n"
                  "# HELP umpire_refits_total Refits in the store, by any replica.\n"
                  "# TYPE umpire_refits_total counter\n"
                  "umpire_refits_total{result=\"done\"} %zu\n"
                  "umpire_refits_total{result=\"failed\"} %zu\n",
                  tracked_is_refit_due(loop), refits - failures, failures + loop->crashes);
    pthread_mutex_unlock(&loop->lock);
}
