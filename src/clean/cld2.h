/* The one call into CLD2, which is C++. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct cld2_guess {
    const char *codes[3]; /* the likeliest languages, such as "de" or "zh-Hant"; NULL for unknown */
    int percents[3];      /* of the text */
    bool is_reliable;
};

/* `expected` lists languages to favour, as "en,de" does, or is NULL. Even a short text gets a
 * guess. False if memory runs out. */
bool cld2_detect(struct cld2_guess *out, const char *text, size_t length, const char *expected);

#ifdef __cplusplus
}
#endif
