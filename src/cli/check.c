/* `umpire check`: takes recorded requests as far as the daemon does before any model runs. */
#include "api/jev.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "learn/dataset_run.h"
#include "rows/rows.h"
#include "server/settings.h"

struct checker {
    struct decider *decider;
    struct settings settings;
    size_t checked, refused, unanswered;
};

static bool daemon_accepts(const struct checker *c, const json_t *request, struct error *err)
{
    CLEANUP(buffer) struct buffer body = {0};
    CLEANUP(parsed) struct parsed p = {0};
    struct reply unused;

    dumps_value(&body, request);
    if (!buffer_check(&body, err))
        return false;
    if (body.length > c->settings.max_body_bytes)
        return fail(err, ERR_REQUEST, "its body has about %zu bytes, and max_body_bytes is %zu",
                    body.length, c->settings.max_body_bytes);
    if (!request_parse(&p, buffer_str(&body), err))
        return false;
    if (p.request.question_count > c->settings.max_questions)
        return fail(err, ERR_REQUEST, "it has %zu questions, and max_questions is %zu",
                    p.request.question_count, c->settings.max_questions);
    return decide(c->decider, &p.request, &(struct call){.only_plans = true}, &unused, &p.arena,
                  err);
}

static void print_refusal(struct checker *c, const struct row *row, struct error *cause)
{
    row_locate(row, cause);
    terminal_print(stdout, str_of(cause->message), 0);
    putchar('\n');
    c->refused++;
}

static bool check_row(struct checker *c, const struct row *row, struct error *err)
{
    const json_t *request = json_object_get(row->record, "request");
    const json_t *response = json_object_get(row->record, "response");
    struct error cause = {0};

    if (!json_is_object(request))
        return fail(err, ERR_INPUT, "a line must be {\"request\": {...}, \"response\": {...}}");
    if (json_is_object(response) && !json_object_get(response, "answers")) {
        c->unanswered++;
        return true;
    }
    c->checked++;
    if (daemon_accepts(c, request, &cause))
        return true;
    if (!dataset_run_is_refusal(cause.kind) && cause.kind != ERR_UNKNOWN_MODEL)
        return fail(err, cause.kind, "%s", cause.message);
    print_refusal(c, row, &cause);
    return true;
}

static bool check_rows(struct checker *c, struct rows *rows, struct error *err)
{
    CLEANUP(row) struct row row = {0};

    for (enum read_status status; (status = rows_next(rows, &row, err)) != READ_END;) {
        if (status == READ_FAILED)
            return false;
        if (status == READ_BAD && row.half_character) { /* the file is sound */
            c->checked++;
            print_refusal(c, &row, err);
            *err = (struct error){0};
        } else if (status == READ_BAD || !check_row(c, &row, err)) {
            row_locate(&row, err);
            return fail_within(err, "%s", rows_name(rows));
        }
    }
    return c->checked > 0 ||
           fail(err, ERR_INPUT, "%s has no request that was answered", rows_name(rows));
}

static enum exit_code run(const struct arguments *arguments, struct error *err)
{
    struct row_options format = {.encoding = flag_value(arguments, "encoding"), .stateless = true};
    struct roster_options options = arguments->decider;
    struct checker c = {0};

    if (!flag_given(arguments, "replay") || arguments->word_count > 0) {
        error_set(err, ERR_USAGE, "name the recorded requests with --replay FILE");
        return EXIT_ERROR;
    }

    CLEANUP(rows) struct rows *rows = rows_open(flag_value(arguments, "replay"), &format, err);
    CLEANUP(config)
    struct config *config = options.config = rows ? config_load(options.config_path, err) : NULL;
    if (!config || !settings_read(&c.settings, config, NULL, err))
        return EXIT_ERROR;

    CLEANUP(decider) struct decider *decider = c.decider = decider_create(&options, NULL, err);
    if (!decider || !check_rows(&c, rows, err))
        return EXIT_ERROR;
    printf("The daemon would refuse %zu of %zu requests", c.refused, c.checked);
    if (c.unanswered > 0)
        printf("; %zu more got no answer when they were recorded", c.unanswered);
    puts(".");
    return c.refused > 0 ? EXIT_RULE_HOLDS : EXIT_DONE;
}

static const struct flag flags[] = {
    {"replay", 0, "FILE", "recorded Jev traffic: a request and its response on each line"},
    {"encoding", 0, "NAME", "the file's encoding, such as utf-16 (default: UTF-8)"},
    {0},
};

const struct command command_check = {
    .name = "check",
    .usage = "[-m MODEL]... [--config FILE] --replay FILE",
    .summary = "List the recorded requests that the daemon would refuse, and exit with 3 if any",
    .example = "umpire check -m starter --threads 4 --replay jev-traffic.jsonl",
    .flags = flags,
    .flag_sets = FLAGS_MODEL | FLAGS_DECIDE | FLAGS_ENGINE | FLAGS_HUB,
    .run = run,
};
