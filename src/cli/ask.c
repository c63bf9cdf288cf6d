#include "cli/ask.h"

#include "base/clock.h"
#include "base/log.h"

#include <unistd.h>

static const struct flag flags[] = {
    {"choice", 0, "QUESTION OPTIONS",
     "pick one of OPTIONS, written a,b,c; an option may be `name: description`, and \\, is a comma",
     2},
    {"score", 0, "QUESTION LEVELS", "place the text on LEVELS, written from lowest to highest", 2},
    {"noul", 0, "QUESTION",
     "yes or no; like the two above it may be repeated, and ID=QUESTION names its answer"},
    {"questions", 0, "FILE", "a request's `questions` as JSON, or the built-in `moderation`"},
    {"text", 0, "FILE", "read the text from a file; - is standard input"},
    {"state", 0, "FILE", "read a JSON state from a file, in place of a text"},
    {"request", 0, "FILE", "a whole Jev request, in place of all the above"},
    {"encoding", 0, "NAME",
     "the encoding of the text, state or request, if it is read from a file or a pipe, such as "
     "cp1252 (default: UTF-8)"},
    {"language", 0, "TAG",
     "the text's language, such as de; a model that lacks it asks for review"},
    {"fail-if", 0, "RULE",
     "exit with 3 if a rule such as 'risk>=0.7', 'desk=legal' or 'desk.legal>0.2' holds, else with "
     "4 if its answer needs review; may be repeated"},
    {"json", 0, NULL, "print the Jev reply even on a terminal"},
    {"bars", 0, NULL, "print bars even if the output is no terminal"},
    {0},
};

static struct ask_rule *read_rules(const struct arguments *arguments, struct parsed *p,
                                   size_t *count, struct error *err)
{
    const char *const *texts = flag_values(arguments, "fail-if", count, &p->arena, err);
    struct ask_rule *rules = texts ? arena_alloc(&p->arena, *count, sizeof *rules, err) : NULL;

    for (size_t i = 0; rules && i < *count; i++)
        if (!ask_rule_parse(&rules[i], texts[i], &p->request, err))
            return fail_within(err, "--fail-if '%s'", texts[i]);
    return rules;
}

/* A rule that holds comes before a doubt, however unsure its answer is. */
static enum exit_code apply_rules(const struct ask_rule *rules, size_t count,
                                  const struct reply *reply)
{
    for (size_t i = 0; i < count; i++)
        if (ask_rule_holds(&rules[i], reply)) {
            log_info("the rule '%s' holds", rules[i].text);
            return EXIT_RULE_HOLDS;
        }
    for (size_t i = 0; i < count; i++)
        if (reply->answers[rules[i].question].reasons) {
            log_info("the answer for the rule '%s' needs review", rules[i].text);
            return EXIT_NEEDS_REVIEW;
        }
    return EXIT_DONE;
}

static bool print_reply(const struct arguments *arguments, const struct reply *reply,
                        double seconds, struct error *err)
{
    CLEANUP(buffer) struct buffer json = {0};

    if (flag_given(arguments, "bars") ||
        (isatty(STDOUT_FILENO) && !flag_given(arguments, "json"))) {
        ask_print_bars(stdout, reply, seconds);
        return true;
    }
    reply_write(&json, reply);
    if (!buffer_check(&json, err))
        return false;
    puts(json.data);
    return true;
}

static bool check_flags(const struct arguments *arguments, struct error *err)
{
    if (flag_given(arguments, "json") && flag_given(arguments, "bars"))
        return fail(err, ERR_USAGE, "give --json or --bars, not both");
    return flag_check_one_model(arguments, err);
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    CLEANUP(parsed) struct parsed p = {0};
    size_t rule_count;

    if (!check_flags(arguments, err) || !ask_read_request(&p, arguments, err))
        return EXIT_ERROR;

    struct roster_options options = arguments->decider;
    if (options.model_count == 1) /* it answers, whatever a recorded request names */
        p.request.model = STR("");
    if (p.request.model.length > 0)
        options.sole_name = p.request.model;

    const struct ask_rule *rules = read_rules(arguments, &p, &rule_count, err);
    CLEANUP(decider) struct decider *decider = rules ? decider_create(&options, NULL, err) : NULL;
    struct call call = {0};
    struct reply reply;
    double start = clock_seconds();

    if (!decider || !decide(decider, &p.request, &call, &reply, &p.arena, err) ||
        !print_reply(arguments, &reply, clock_seconds() - start, err))
        return EXIT_ERROR;
    fflush(stdout); /* before any message; main() reports a failure */
    if (call.check_error.kind != ERR_NONE)
        log_warning("the cross-check failed: %s", call.check_error.message);
    return apply_rules(rules, rule_count, &reply);
}

const struct command command_ask = {
    .name = "ask",
    .usage = "[FLAGS] (TEXT QUESTIONS... | --request FILE)",
    .summary = "Answer questions about one text, with no daemon",
    .example = "umpire ask \"I was charged twice\" --choice \"Which desk?\" billing,tech\n"
               "umpire ask --text mail.txt --noul \"Is it spam?\" \\\n"
               "    --score \"How urgent is it?\" low,medium,high\n"
               "umpire ask --state pr.json --questions risk.json --fail-if 'risk>=0.7'\n"
               "umpire ask -m minilm --request request.json",
    .flags = flags,
    .flag_sets = FLAGS_MODEL | FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run,
};
