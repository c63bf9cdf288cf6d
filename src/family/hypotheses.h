/* The hypotheses that stand for an option, by the rules of an NLI wording. */
#pragma once

#include "family/wording.h"

/* An option's logit is the bias, plus each hypothesis's weight times the log odds of entailment. */
struct hypothesis_rule {
    json_t *hypotheses; /* {template: weight}, or NULL */
    double bias;
};

/* The first rule that suits the option. A noul is one option: its "yes". Rules that pick out
 * options by their words, such as a catch-all's, count only if `special`. */
struct hypothesis_rule hypotheses_find(struct wording wording, const struct question *question,
                                       size_t option, bool special);

/* Appends a template, filled in. */
void hypotheses_write(struct buffer *out, struct wording wording, struct str template,
                      const struct question *question, size_t option);
