/* A question's words, as they become an NLI model's statements. */
#include "fuzz.h"

#include "family/alternatives.h"
#include "family/statement.h"

void fuzz(struct str input)
{
    CLEANUP(json) json_t *verbs = json_pack("[ss]", "is", "mentions");
    CLEANUP(buffer) struct buffer statement = {0};

    statement_write(&statement, input, STR("This text"));

    struct alternatives split = alternatives_of(buffer_str(&statement), verbs);
    size_t length = split.start.length + split.end.length;

    assert(split.count == 1 || (split.count >= 3 && split.count <= MAX_ALTERNATIVES));
    for (size_t i = 0; i < split.count; i++)
        length += split.items[i].length;
    assert(length <= statement.length);
}
