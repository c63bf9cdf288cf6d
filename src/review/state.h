/* Private to review/: what the loop's thread shares with requests. */
#pragma once

#include "review/learner_process.h"
#include "review/loaded_version.h"

#include <pthread.h>

enum { QUESTIONS_SHOWN = 256 };

/* What the store says of a question. */
struct standing {
    struct question_state stored;
    struct loaded_version *version; /* NULL if there is none, or it cannot serve here */
    double load_again_at;
    double audits_read_at;
    size_t random_labels, audits, audits_wrong;
    bool is_suspect, has_alarm_elsewhere;
    double noted_drift; /* the highest that the store has from here, in this hour and version */
    int64_t noted_hour;
};

struct tracked_question {
    struct store_key key;
    size_t rank; /* as store_question_states() lists it */
    struct standing standing;
    struct drift drift; /* requests change these two */
    double highest_drift;
};

struct review_loop {
    struct review_loop_options options;
    struct arena strings;  /* of the options */
    struct decider *queue; /* for tuned models to share */

    pthread_mutex_t store_lock; /* guards `db`, and is held to change any standing */
    struct db *db;
    size_t labels;
    double cleaned_at;
    bool is_failing;

    pthread_mutex_t lock;               /* guards the rest */
    struct tracked_question *questions; /* by key */
    size_t count;
    struct arena arena; /* theirs */
    double audit_rate;
    bool is_audit_rate_given;
    size_t crashes; /* of the learner */
    bool is_stopping;
    pthread_cond_t stop;

    pthread_t thread;
    bool has_thread;
    struct learner_process learner;
};

/* Hold either lock. Gives NULL for a question with no labels. */
struct tracked_question *tracked_find(const struct review_loop *loop, const struct store_key *key);

/* Hold `lock` for these. They take NULL. */
bool tracked_has_alarm(const struct tracked_question *question);
double tracked_drift_score(const struct tracked_question *question);
double tracked_audit_rate(const struct review_loop *loop, const struct tracked_question *question);

/* The error that its confident answers are held to, or 0. */
double standing_max_error(const struct review_loop *loop, const struct standing *standing);

bool tracked_is_refit_due(const struct review_loop *loop);
