#include "decide/plain_question.h"

#include "family/statement.h"
#include "family/word_list.h"

#include <ctype.h>

static const char negations[] =
    "no not non never neither nor none nothing nobody cannot without unless except least false "
    "untrue unrelated absent missing lack lacks lacking omit omits avoid avoids ";

/* Takes the next run of ASCII letters off `rest`. So "isn't" is "isn", then "t". */
static struct str take_word(struct str *rest)
{
    size_t start = 0, end;

    while (start < rest->length && !isalpha((unsigned char)rest->data[start]))
        start++;
    for (end = start; end < rest->length && isalpha((unsigned char)rest->data[end]);)
        end++;

    struct str word = {rest->data + start, end - start};

    *rest = (struct str){rest->data + end, rest->length - end};
    return word;
}

static bool negates(struct str before, struct str word, struct str after)
{
    if (word_is_in(word, "t "))
        return str_ends_with(before, STR("n")) || str_ends_with(before, STR("N"));
    if (word_is_in(word, "free ")) /* "spam-free" and "free of spam", but not "a free phone" */
        return (before.length > 0 && word.data[-1] == '-') || word_is_in(after, "of from ");
    if (word_is_in(word, "fail fails failed "))
        return word_is_in(after, "to ");
    return word_is_in(word, negations) &&
           !(word_is_in(before, "at ") && word_is_in(word, "least "));
}

/* Beside an "or" it is only one of the alternatives, as in "Is it late or not?" */
static bool has_negation(struct str text)
{
    struct str before = STR(""), word = take_word(&text);

    while (word.length > 0) {
        struct str after = take_word(&text);

        if (negates(before, word, after) && !word_is_in(before, "or ") && !word_is_in(after, "or "))
            return true;
        before = word;
        word = after;
    }
    return false;
}

bool plain_question_is(const struct question *question)
{
    struct content asked = question->instructions;

    if (question->type != QUESTION_NOUL)
        return asked.text.length == 0 || !has_negation(asked.text);
    if (asked.text.length == 0)
        asked = question->options[NOUL_YES].description;
    if (asked.text.length == 0)
        asked = question->options[NOUL_NO].description;
    return json_array_size(asked.json) < 2 && json_object_size(asked.json) < 2 &&
           (asked.text.length == 0 ||
            (statement_is_one_sentence(asked.text) && !has_negation(asked.text)));
}
