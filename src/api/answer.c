#include "api/answer.h"

#include <math.h>

const char *const question_type_names[] = {"choice", "score", "noul", NULL};
const char *const combine_names[] = {"", "any", "all", "mean", NULL};
const char *const long_state_names[] = {"", "windows", "cut", "refuse", NULL};
const char *const check_names[] = {"", "agreed", "disagreed", "skipped", "failed", NULL};
const char *const text_format_names[] = {"", "auto", "plain", "email", "html", NULL};
const char *const set_aside_names[] = {"markup",       "hidden_text", "quoted_history",
                                       "signature",    "footer",      "invisible_characters",
                                       "mail_headers", "attachments", NULL};

const char *const reason_names[REASON_COUNT + 1] = {
    [REASON_DISAGREEMENT] = "disagreement",
    [REASON_LOW_CONFIDENCE] = "low_confidence",
    [REASON_CHECK_FAILED] = "check_failed",
    [REASON_UNCALIBRATED] = "uncalibrated",
    [REASON_NO_THRESHOLD] = "no_threshold",
    [REASON_TRUNCATED] = "truncated",
    [REASON_WINDOWED] = "windowed",
    [REASON_UNSUPPORTED_LANGUAGE] = "unsupported_language",
    [REASON_UNKNOWN_TOKENS] = "unknown_tokens",
    [REASON_EMPTY_STATE] = "empty_state",
    [REASON_OFF_FORMAT] = "off_format",
    [REASON_QUOTED_TEXT] = "quoted_text",
    [REASON_UNFAMILIAR] = "unfamiliar",
    [REASON_STALE] = "stale",
    [REASON_UNCLEAR_QUESTION] = "unclear_question",
};

size_t answer_top_option(const double *p, size_t count)
{
    size_t best = 0;

    for (size_t i = 1; i < count; i++)
        if (p[i] > p[best])
            best = i;
    return best;
}

double answer_expected_level(const double *p, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += (double)i * p[i];
    return sum;
}

/* The mean distance from the likeliest level, against that of a uniform guess from the middle. */
static double score_confidence(const double *p, size_t count)
{
    double mode = (double)answer_top_option(p, count), n = (double)count, spread = 0;

    for (size_t i = 0; i < count; i++)
        spread += p[i] * fabs((double)i - mode);
    return 1 - spread / (floor(n * n / 4) / n);
}

double answer_confidence(enum question_type type, const double *p, size_t count)
{
    double n = (double)count;

    if (count == 1)
        return 1;
    if (type == QUESTION_NOUL)
        return fabs(2 * p[NOUL_YES] - 1);
    if (type == QUESTION_SCORE)
        return fmax(0, score_confidence(p, count));
    return fmax(0, (n * p[answer_top_option(p, count)] - 1) / (n - 1));
}
