/* The routes that ask the models. They run on request threads. */
#pragma once

#include "server/exchange.h"

void decisions_answer_one(struct http_exchange *x);
void decisions_answer_batch(struct http_exchange *x);
