/* A request, as plain structs. Strings borrow from its JSON or live in its arena. */
#pragma once

#include "base/json.h"

enum { MAX_OPTIONS = 255, MAX_LEVELS = 10 };

enum question_type { QUESTION_CHOICE, QUESTION_SCORE, QUESTION_NOUL };
enum { QUESTION_TYPES = QUESTION_NOUL + 1 };

/* A noul's options, in this order, named "false" and "true". */
enum { NOUL_NO, NOUL_YES };

/* How the answers from a long state's windows become one. */
enum combine { COMBINE_DEFAULT, COMBINE_ANY, COMBINE_ALL, COMBINE_MEAN };

enum long_state { LONG_STATE_DEFAULT, LONG_STATE_WINDOWS, LONG_STATE_CUT, LONG_STATE_REFUSE };

enum text_format {
    TEXT_FORMAT_DEFAULT, /* a calibration's, else auto */
    TEXT_FORMAT_AUTO,
    TEXT_FORMAT_PLAIN,
    TEXT_FORMAT_EMAIL,
    TEXT_FORMAT_HTML,
    TEXT_FORMAT_COUNT,
};

/* Jev's "content": a string, an object or an array. */
struct content {
    const json_t *json; /* NULL when absent or null */
    struct str text;    /* a string itself, else JSON as Python's json.dumps writes it */
};

struct question_option {
    struct str name; /* a score's levels are named "0", "1", ... */
    struct content description;
};

/* Zeroed, a threshold is not set. */
struct threshold {
    bool set;
    double value;
};

struct thresholds {
    struct threshold min_confidence;
    struct threshold yes_above, no_below; /* nouls only */
};

struct question {
    struct str id;
    enum question_type type;
    struct content instructions;
    const struct question_option *options;
    size_t option_count;
    struct thresholds thresholds;
    enum combine combine;
};

struct request {
    struct str model; /* empty for the first one served */
    struct content state;
    const struct question *questions;
    size_t question_count;
    struct thresholds thresholds;
    enum long_state long_state;
    enum text_format text_format;
    struct str language;                     /* a hint such as "en" or "zh-Hans", or empty */
    const struct question_version *versions; /* [question_count], as decide/call.h has; or NULL */
};
