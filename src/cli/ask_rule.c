#include "cli/ask.h"

#include <math.h>
#include <stdlib.h>

static const struct {
    const char *sign;
    bool below, equal, above;
} comparisons[] = {
    {">=", false, true, true},  {"<=", true, true, false}, {"!=", true, false, true},
    {"==", false, true, false}, {"=", false, true, false}, {">", false, false, true},
    {"<", true, false, false},
};

static struct str trim(const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    return (struct str){start, (size_t)(end - start)};
}

/* By its name, a level also by its text, and a noul's also as yes or no. */
static bool find_option(struct ask_rule *rule, const struct question *question, struct str name,
                        struct error *err)
{
    for (size_t i = 0; i < question->option_count; i++) {
        const struct question_option *option = &question->options[i];

        rule->option = i;
        if (str_equal(name, option->name) ||
            (question->type == QUESTION_SCORE && str_equal(name, option->description.text)) ||
            (question->type == QUESTION_NOUL && str_is(name, i == NOUL_YES ? "yes" : "no")))
            return true;
    }
    return fail(err, ERR_USAGE, "question \"%.*s\" has no option \"%.*s\"", STR_BRIEF(question->id),
                STR_BRIEF(name));
}

/* "ID" or "ID.OPTION", where an id may have dots of its own. */
static bool read_subject(struct ask_rule *rule, struct str subject, const struct request *request,
                         struct error *err)
{
    for (rule->question = 0; rule->question < request->question_count; rule->question++)
        if (str_equal(subject, request->questions[rule->question].id))
            return true;
    rule->subject = RULE_ON_PROBABILITY;
    for (rule->question = 0; rule->question < request->question_count; rule->question++) {
        const struct question *question = &request->questions[rule->question];
        size_t length = question->id.length;

        if (str_starts_with(subject, question->id) && subject.data[length] == '.')
            return find_option(rule, question,
                               trim(subject.data + length + 1, subject.data + subject.length), err);
    }
    return fail(err, ERR_USAGE, "there is no question \"%.*s\"; the first is \"%.*s\"",
                STR_BRIEF(subject), STR_BRIEF(request->questions[0].id));
}

static bool read_operand(struct ask_rule *rule, const struct question *question, struct str operand,
                         struct error *err)
{
    bool on_value = rule->subject == RULE_ON_VALUE;
    double most = on_value ? (double)question->option_count - 1 : 1;
    char *end;

    if (rule->below == rule->above) { /* = or != */
        rule->subject = RULE_ON_WINNER;
        return on_value ? find_option(rule, question, operand, err)
                        : fail(err, ERR_USAGE, "compare a probability with <, <=, > or >=") != NULL;
    }
    if (on_value && question->type == QUESTION_CHOICE)
        return fail(err, ERR_USAGE, "a choice has no order; write ID=OPTION or ID.OPTION>=0.5");
    rule->number = strtod(operand.data, &end);
    if (operand.length == 0 || end != operand.data + operand.length ||
        !(rule->number >= 0 && rule->number <= most))
        return fail(err, ERR_USAGE, "\"%.*s\" is not a number from 0 to %g", STR_BRIEF(operand),
                    most);
    return true;
}

bool ask_rule_parse(struct ask_rule *out, const char *text, const struct request *request,
                    struct error *err)
{
    const char *sign = text + strcspn(text, "<>=!");

    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        size_t length = strlen(comparisons[i].sign);

        if (strncmp(sign, comparisons[i].sign, length) != 0)
            continue;
        *out = (struct ask_rule){.text = text,
                                 .below = comparisons[i].below,
                                 .equal = comparisons[i].equal,
                                 .above = comparisons[i].above};
        return read_subject(out, trim(text, sign), request, err) &&
               read_operand(out, &request->questions[out->question],
                            trim(sign + length, sign + strlen(sign)), err);
    }
    return fail(err, ERR_USAGE, "a rule is like 'risk>=0.7' or 'desk=legal', in quotes");
}

bool ask_rule_holds(const struct ask_rule *rule, const struct reply *reply)
{
    const struct answer *answer = &reply->answers[rule->question];
    const double *p = answer->probabilities;
    size_t count = answer->question->option_count;

    if (rule->subject == RULE_ON_WINNER)
        return (answer_top_option(p, count) == rule->option) == rule->equal;

    /* A noul's expected level is its probability of yes. Six decimals are what the reply shows. */
    double value =
        rule->subject == RULE_ON_VALUE ? answer_expected_level(p, count) : p[rule->option];
    value = round(value * 1e6) / 1e6;
    if (value == rule->number)
        return rule->equal;
    return value < rule->number ? rule->below : rule->above;
}
