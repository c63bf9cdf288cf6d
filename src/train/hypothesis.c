#include "train/hypothesis.h"

#include "base/numbers.h"
#include "family/hypotheses.h"

#include <ctype.h>

/* NLI models are large, and a window's cost is most of a run's on long texts. */
enum { LONGEST_WINDOW = 256, MOST_SPECIAL_TOKENS = 4 };

/* The weightiest, and the later of equals. NULL if none speaks for the option. */
static const char *main_template(json_t *hypotheses)
{
    const char *template, *best = NULL;
    const json_t *weight;
    double most = 0;

    json_object_foreach (hypotheses, template, weight)
        if (json_number_value(weight) >= most) {
            most = json_number_value(weight);
            best = template;
        }
    return best;
}

/* A noul's "yes" and a score's top level stand for the whole question: the rest deny them, and
 * listing those only blurs the answer. */
static void write_question(struct buffer *out, struct wording wording,
                           const struct question *question)
{
    size_t first = question->type == QUESTION_CHOICE ? 0 : question->option_count - 1;

    for (size_t k = first; k < question->option_count; k++) {
        const char *template =
            main_template(hypotheses_find(wording, question, k, true).hypotheses);

        if (!template)
            continue;
        if (out->length > 0)
            buffer_add(out,
                       isalnum((unsigned char)out->data[out->length - 1]) ? STR(". ") : STR(" "));
        hypotheses_write(out, wording, str_of(template), question, k);
    }
}

bool hypothesis_add(struct tuned_reading *reading, const struct model *base,
                    const struct dataset *dataset, struct arena *arena, struct error *err)
{
    size_t window = min_size(reading->max_tokens, LONGEST_WINDOW);
    size_t most = window / 2 - MOST_SPECIAL_TOKENS;
    CLEANUP(buffer) struct buffer text = {0};
    CLEANUP(tokens) struct tokens tokens = {0};

    for (size_t t = 0; t < dataset->topic_count; t++)
        write_question(&text, base->wordings.items[base->wordings.default_index],
                       &dataset->topics[t].question);
    for (size_t i = 0; i < text.length; i++) /* tuned.json holds no NUL in a setting */
        if (text.data[i] == '\0')
            text.data[i] = ' ';
    if (!buffer_check(&text, err) ||
        !tokenizer_encode(base->tokenizer, buffer_str(&text), most, &tokens, err))
        return false;
    if (tokens.count == 0 || tokens.count > most)
        return true;
    reading->max_tokens = window;
    reading->hypothesis = (struct str){arena_str(arena, buffer_str(&text), err), text.length};
    return reading->hypothesis.data;
}
