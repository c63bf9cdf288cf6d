/* The routes that read and change the store. They run on request threads. */
#pragma once

#include "server/exchange.h"

void reviews_answer_items(struct http_exchange *x);
void reviews_answer_release(struct http_exchange *x);
void reviews_answer_feedback(struct http_exchange *x);
void reviews_answer_forget(struct http_exchange *x);
