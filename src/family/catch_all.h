/* Options that a wording picks out by their words. A catch-all, such as "other", says nothing about
 * its texts, so a family scores it by how badly the other options fit. */
#pragma once

#include "family/wording.h"

/* Whether the option's name is in the list "if_name" of `lists`, or its description (without one,
 * its name) is in "if_meaning". `lists` may be NULL. */
bool catch_all_lists_have(const json_t *lists, const struct question_option *option);

/* By the lists in the wording's "catch_all"; false if it has none. */
bool wording_is_catch_all(struct wording wording, const struct question_option *option);
