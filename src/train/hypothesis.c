#include "train/hypothesis.h"

#include "base/log.h"
#include "family/hypotheses.h"
#include "text/unicode.h"

#include <math.h>

/* The weightiest, and the later of equals, but none that quotes the question. NULL for an option
 * that has none, such as a catch-all. */
static const char *main_template(json_t *hypotheses)
{
    const char *template, *best = NULL;
    const json_t *weight;
    double most = 0;

    json_object_foreach (hypotheses, template, weight)
        if (fabs(json_number_value(weight)) >= most && !strstr(template, "{question}") &&
            !strstr(template, "{instructions}")) {
            most = fabs(json_number_value(weight));
            best = template;
        }
    return best;
}

static void write_sentence(struct buffer *out, struct wording wording, const char *template,
                           const struct question *question, size_t option)
{
    struct str before = buffer_str(out);

    out->length = skip_spaces_back(before, before.length);
    if (out->length > 0)
        buffer_add(out, strchr(".?!:", before.data[out->length - 1]) ? STR(" ") : STR(". "));
    hypotheses_write(out, wording, str_of(template), question, option);
}

/* A noul's "yes" and a score's top level stand for the whole question. Listing the other levels
 * measured worse. A level such as "high" means little alone, so the instructions come before it. */
static void write_question(struct buffer *out, struct wording wording,
                           const struct question *question)
{
    size_t first = question->type == QUESTION_CHOICE ? 0 : question->option_count - 1;

    if (question->type == QUESTION_SCORE)
        write_sentence(out, wording, "{instructions}", question, first);
    for (size_t k = first; k < question->option_count; k++) {
        const char *template =
            main_template(hypotheses_find(wording, question, k, true).hypotheses);

        if (template)
            write_sentence(out, wording, template, question, k);
    }
}

bool hypothesis_write(struct str *out, const struct dataset *dataset,
                      const struct tokenizer *tokenizer, size_t most_tokens, struct arena *arena,
                      struct error *err)
{
    CLEANUP(wordings) struct wordings wordings = {0};
    CLEANUP(buffer) struct buffer text = {0};
    CLEANUP(tokens) struct tokens tokens = {0};

    if (!wordings_load(&wordings, "nli", NULL, err))
        return false;
    for (size_t t = 0; t < dataset->topic_count; t++)
        write_question(&text, wordings.items[wordings.default_index], &dataset->topics[t].question);
    for (size_t i = 0; i < text.length; i++) /* tuned.json holds no NUL in a setting */
        if (text.data[i] == '\0')
            text.data[i] = ' ';
    if (!buffer_check(&text, err) ||
        !tokenizer_encode(tokenizer, buffer_str(&text), most_tokens, &tokens, err))
        return false;
    if (tokens.count > most_tokens) {
        log_warning("the questions and options take more than %zu tokens, so the model will not "
                    "read them, and needs more rows; shorten them, or tune fewer at once",
                    most_tokens);
        buffer_clear(&text);
    }
    *out = (struct str){arena_str(arena, buffer_str(&text), err), text.length};
    return out->data;
}
