/* The catalogue's thresholds were measured on plain questions. On others its models are as sure,
 * and often wrong: they answer "Is there no refund?" as they do "Is there a refund?". */
#pragma once

#include "api/question.h"

/* False if it has an English negation, or is a noul of more than one sentence. */
bool plain_question_is(const struct question *question);
