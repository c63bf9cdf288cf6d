/* Reads a JSON list of texts and prints, for each, a JSON list of its words in lower case. */
#include "family/gliner_words.h"
#include "base/json.h"
#include "base/mem.h"
#include "text/lower_case.h"

#include <stdio.h>

int main(void)
{
    struct error err;

    json_setup();

    CLEANUP(json) json_t *texts = json_read("-", ERR_INPUT, &err);
    CLEANUP(buffer) struct buffer lowered = {0};

    for (size_t i = 0; i < json_array_size(texts); i++) {
        struct gliner_words words = {json_str(json_array_get(texts, i))};
        CLEANUP(json) json_t *list = json_array();

        for (struct str word; (word = gliner_next_word(&words)).length > 0;) {
            buffer_clear(&lowered);
            lower_case(word, &lowered);
            json_array_append_new(list, json_stringn(lowered.data, lowered.length));
        }
        json_dumpf(list, stdout, JSON_ENSURE_ASCII);
        putchar('\n');
    }
    if (!texts)
        fprintf(stderr, "%s\n", err.message);
    return !texts;
}
