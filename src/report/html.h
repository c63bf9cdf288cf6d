/* What the parts of the page share. */
#pragma once

#include "report/report.h"

/* Adds `text` so that it stays text, between two pieces of markup. */
void html_element(struct buffer *out, const char *opening, struct str text, const char *closing);

/* The same for a sentence that was written in a buffer, which this empties. */
void html_sentence(struct buffer *out, const char *opening, struct buffer *sentence,
                   const char *closing);

/* Adds words of ours, with what is in backticks as code. */
void html_prose(struct buffer *out, struct str text);

/* The section on one model's answers to topic `t`. */
void html_write_details(struct buffer *out, const struct report *report, size_t model, size_t t);

void html_write_reliability(struct buffer *out, const struct metrics *m);
void html_write_risk_coverage(struct buffer *out, const struct question_figures *figures);
