#pragma once

#include "api/question.h"

/* Whether no answer to it could mean anything, though Jev accepts it: it has one option, a blank
 * one, two that differ only in spacing, or it is a noul that asks nothing. */
bool unclear_question_is(const struct question *question);
