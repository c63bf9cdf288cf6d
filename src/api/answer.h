/* A reply, as plain structs that live in the request's arena. */
#pragma once

#include "api/question.h"

/* Why an answer needs review. A set of them is a mask of REASON_BIT()s. Stores hold such masks, so
 * a reason's number never changes: add new ones at the end. */
enum reason {
    REASON_DISAGREEMENT,
    REASON_LOW_CONFIDENCE,
    REASON_CHECK_FAILED,
    REASON_UNCALIBRATED,
    REASON_NO_THRESHOLD,
    REASON_TRUNCATED,
    REASON_WINDOWED,
    REASON_UNSUPPORTED_LANGUAGE,
    REASON_UNKNOWN_TOKENS,
    REASON_EMPTY_STATE,
    REASON_OFF_FORMAT,
    REASON_QUOTED_TEXT,
    REASON_UNFAMILIAR,
    REASON_STALE,
    REASON_UNCLEAR_QUESTION,
    REASON_COUNT,
};

#define REASON_BIT(reason) (1u << (reason))

#define UNCALIBRATED_ADVICE \
    "no error rate is known here: run `umpire calibrate` on this question, or set min_confidence"

/* What was left out of a state before it was read. */
enum set_aside {
    SET_ASIDE_MARKUP,
    SET_ASIDE_HIDDEN_TEXT,
    SET_ASIDE_QUOTED_HISTORY,
    SET_ASIDE_SIGNATURE,
    SET_ASIDE_FOOTER,
    SET_ASIDE_INVISIBLE_CHARACTERS,
    SET_ASIDE_MAIL_HEADERS,
    SET_ASIDE_ATTACHMENTS,
    SET_ASIDE_COUNT,
};

enum check { CHECK_NONE, CHECK_AGREED, CHECK_DISAGREED, CHECK_SKIPPED, CHECK_FAILED };

/* What one model of a pair thought. */
struct opinion {
    const char *model;
    const double *probabilities;
};

struct answer {
    const struct question *question;
    const double *probabilities;  /* one per option, in the question's order */
    unsigned reasons;             /* none: the verdict is "confident" */
    struct thresholds thresholds; /* the strictest of those that applied */
    const char *calibration;      /* "default", "none" or a file's id */
    size_t windows, tokens_dropped;
    unsigned set_aside; /* 1 << enum set_aside, for each */
    enum check check;
    struct opinion opinions[2];
    size_t opinion_count; /* 0 for a single model */
};

struct reply {
    const char *model;
    const char *fingerprint;
    const struct answer *answers; /* in the request's order */
    size_t answer_count;
    size_t input_tokens;
    const char *id, *not_stored; /* with a store: its id there, or else why it has none */
};

/* The wire names, each list ending in NULL. A default or "none" is "". */
extern const char *const question_type_names[];
extern const char *const combine_names[];
extern const char *const long_state_names[];
extern const char *const text_format_names[];
extern const char *const set_aside_names[];
extern const char *const reason_names[];
extern const char *const check_names[];

/* The first most probable option. */
size_t answer_top_option(const double *p, size_t count);

/* Jev's score: the sum of i * p[i]. */
double answer_expected_level(const double *p, size_t count);

/* Jev's confidence for a choice or a score, and |2p - 1| for a noul. */
double answer_confidence(enum question_type type, const double *p, size_t count);
