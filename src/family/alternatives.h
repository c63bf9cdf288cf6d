/* Splits a statement that ends in a list, since an NLI model sees little of a list's later items.
 *
 *     It mentions a fee, a refund or a bill.    It mentions a fee.
 *                                               It mentions a refund.
 *                                               It mentions a bill.
 *
 * The whole is true if any part is. That fails for "It is free of A, B or C" or "It never mentions
 * A, B or C", so only a plain list of short items is split. */
#pragma once

#include "base/json.h"

enum { MAX_ALTERNATIVES = 6 };

/* Each statement is `start`, an item and `end`. */
struct alternatives {
    struct str start, items[MAX_ALTERNATIVES], end;
    size_t count;
};

/* `verbs` has the words that a list may follow. Any other statement is its own only item. */
struct alternatives alternatives_of(struct str statement, const json_t *verbs);
