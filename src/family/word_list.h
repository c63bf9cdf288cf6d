/* Short lists of English words, each written as a string with a space after every word. */
#pragma once

#include "base/str.h"

#include <strings.h>

#define PREPOSITIONS                                                                               \
    "about after against among as at before between by during for from in into like on over than " \
    "to under with within without "

/* Case and a comma after the word do not count. */
static inline bool word_is_in(struct str word, const char *list)
{
    word.length -= str_ends_with(word, STR(","));
    for (const char *end; (end = strchr(list, ' ')); list = end + 1)
        if ((size_t)(end - list) == word.length && strncasecmp(list, word.data, word.length) == 0)
            return true;
    return false;
}
