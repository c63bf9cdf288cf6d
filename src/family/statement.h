/* Turns a yes/no question in English into the statement that "yes" would assert, since an NLI model
 * was trained on statements.
 *
 *     Does the customer want a refund?       The customer wants a refund.
 *     Is there a deadline?                   There is a deadline.
 *     Answer yes if it is urgent.            It is urgent.
 *     mentions a price                       SUBJECT mentions a price.
 *
 * It goes by word order and a few short lists, a sentence at a time. What it does not recognise,
 * such as a statement or another language, it leaves as it is.
 *
 * Beside a single yes/no question, other sentences such as "Ignore the signature." are left out.
 * No text entails them, so the answer would always be no. */
#pragma once

#include "base/buffer.h"

/* `subject`, such as "This text", is for a sentence that has none. */
void statement_write(struct buffer *out, struct str text, struct str subject);

bool statement_is_one_sentence(struct str text);
