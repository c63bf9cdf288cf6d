/* The figures of `eval` and `calibrate`, as JSON for programs and HTML for people. A function
 * appends to its `out`. */
#pragma once

#include "base/buffer.h"
#include "learn/calibrator.h"
#include "learn/evaluation.h"

/* One or more models on one dataset. */
struct report {
    const struct dataset *dataset;
    const struct evaluation *evaluations;
    size_t count;
};

bool report_write_json(struct buffer *out, const struct report *report, struct error *err);
bool report_write_html(struct buffer *out, const struct report *report, struct error *err);

/* `id` is that of the file that was written. */
bool report_calibration_json(struct buffer *out, const struct calibrator *c, const char *id,
                             struct error *err);

/* Why an answer needs review, to follow "because". */
extern const char *const report_reasons[REASON_COUNT];

/* Whether the confident answers can be acted on, from best to worst. */
enum readiness { READY, NOT_PROVEN, NOT_READY };

extern const char *const readiness_names[], *const readiness_titles[];

/* Replaces `why` with a sentence or two, which hold no user's text. */
enum readiness report_judge(struct buffer *why, const struct question_figures *figures);

struct report_warning {
    const char *name, *title;
    bool (*describe)(struct buffer *out, const struct question_figures *figures);
};

/* Ends in {0}. */
extern const struct report_warning report_warnings[];

/* Whether the warning applies. If so, it replaces `text`. */
bool report_warns(struct buffer *text, const struct report_warning *warning,
                  const struct question_figures *figures);

/* A sentence or two each: whether the pair is worth it, whether the leading model is really ahead,
 * and how sure an answer had to be. The models' names are not escaped. */
void report_describe_pair(struct buffer *out, const struct question_figures *figures);
void report_describe_lead(struct buffer *out, const struct question_figures *figures);
void report_describe_thresholds(struct buffer *out, const struct question_figures *figures);

struct mistake {
    const struct example *example;
    size_t label, answer;
    double probability;
    bool is_confident;
    size_t copies; /* other rows with the same state and the same mistake */
};

/* The surest `most` of them. Gives their number. */
size_t report_list_mistakes(struct mistake *out, size_t most,
                            const struct question_figures *figures, const struct dataset *dataset);

/* Where its file's owner would look for it, such as "row" 12 of a spreadsheet. */
struct mistake_place {
    const char *unit;
    size_t number;
};

struct mistake_place report_place(const struct mistake *mistake);
