#include "cli/ask.h"

#include "base/numbers.h"
#include "cli/terminal.h"
#include "report/report.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LABEL_COLUMNS = 24,
    BAR_COLUMNS = 20,
    MODEL_COLUMNS = 12,
    TITLE_COLUMNS = 78,
    MOST_ROWS = 10
};

struct styles {
    const char *bold, *faint, *good, *doubtful, *plain;
};

static struct styles styles_for(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");

    if (!isatty(fileno(stream)) || (no_color && *no_color))
        return (struct styles){"", "", "", "", ""};
    return (struct styles){"\033[1m", "\033[2m", "\033[32m", "\033[33m", "\033[0m"};
}

/* A choice's options by falling probability, a score's in their order, and yes before no. */
static void order_rows(size_t *rows, const struct answer *answer)
{
    const struct question *question = answer->question;

    for (size_t i = 0; i < question->option_count; i++) {
        size_t at = i;

        for (; at > 0 && question->type != QUESTION_SCORE; at--) {
            if (question->type == QUESTION_CHOICE &&
                answer->probabilities[rows[at - 1]] >= answer->probabilities[i])
                break;
            rows[at] = rows[at - 1];
        }
        rows[at] = i;
    }
}

static void print_model_names(FILE *stream, const struct answer *answer, size_t indent)
{
    fprintf(stream, "%*s", (int)indent, "");
    for (size_t v = 0; v < answer->opinion_count; v++) {
        struct str name = str_of(answer->opinions[v].model);
        size_t columns = min_size(terminal_columns(name), MODEL_COLUMNS);

        fprintf(stream, "  %*s", (int)(MODEL_COLUMNS - columns), "");
        terminal_print(stream, name, columns);
    }
}

static void print_row(FILE *stream, const struct answer *answer, size_t option, size_t columns,
                      const struct styles *s)
{
    bool wins = option == answer_top_option(answer->probabilities, answer->question->option_count);

    fprintf(stream, "  %s", wins ? s->bold : "");
    terminal_print(stream, labels_option_title(answer->question, option), columns);
    fputs("  ", stream);
    terminal_print_bar(stream, answer->probabilities[option], BAR_COLUMNS);
    fprintf(stream, " %5.1f%%%s%s", 100 * answer->probabilities[option], s->plain, s->faint);
    for (size_t v = 0; answer->opinion_count > 1 && v < answer->opinion_count; v++)
        fprintf(stream, "  %*.1f%%", MODEL_COLUMNS - 1,
                100 * answer->opinions[v].probabilities[option]);
    fprintf(stream, "%s\n", s->plain);
}

static void print_rows(FILE *stream, const struct answer *answer, const struct styles *s)
{
    size_t count = answer->question->option_count, shown = min_size(count, MOST_ROWS);
    size_t rows[MAX_OPTIONS], columns = 1;
    double rest = 0;

    order_rows(rows, answer);
    for (size_t i = 0; i < shown; i++)
        columns =
            max_size(columns, terminal_columns(labels_option_title(answer->question, rows[i])));
    columns = min_size(columns, LABEL_COLUMNS);
    if (answer->opinion_count > 1) {
        fputs(s->faint, stream);
        print_model_names(stream, answer, 2 + columns + 2 + BAR_COLUMNS + strlen(" 100.0%"));
        fprintf(stream, "%s\n", s->plain);
    }
    for (size_t i = 0; i < shown; i++)
        print_row(stream, answer, rows[i], columns, s);
    for (size_t i = shown; i < count; i++)
        rest += answer->probabilities[rows[i]];
    if (shown < count)
        fprintf(stream, "  %sand %zu more, %.1f%% in all%s\n", s->faint, count - shown, 100 * rest,
                s->plain);
}

/* Two scores pass the check when they are close, even if they favour different levels. */
static const char *agreement(const struct answer *answer)
{
    size_t options = answer->question->option_count;

    if (answer->check != CHECK_AGREED)
        return "";
    return answer_top_option(answer->opinions[0].probabilities, options) ==
                   answer_top_option(answer->opinions[1].probabilities, options)
               ? ", both models agree"
               : ", the two models' scores are close";
}

static void print_verdict(FILE *stream, const struct answer *answer, const struct styles *s)
{
    const struct question *question = answer->question;

    fprintf(stream, "  %s%s%s (", answer->reasons ? s->doubtful : s->good,
            answer->reasons ? "review" : "confident", s->plain);
    if (question->type == QUESTION_SCORE)
        fprintf(stream, "score %.2f of 0 to %zu, ",
                answer_expected_level(answer->probabilities, question->option_count),
                question->option_count - 1);
    fprintf(stream, "confidence %.2f%s)\n",
            answer_confidence(question->type, answer->probabilities, question->option_count),
            agreement(answer));
    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        if (answer->reasons & REASON_BIT(reason))
            fprintf(stream, "    %s: %s\n", reason_names[reason], report_reasons[reason]);
}

void ask_print_bars(FILE *stream, const struct reply *reply, double seconds)
{
    const struct styles s = styles_for(stream);

    for (const struct answer *a = reply->answers; a < reply->answers + reply->answer_count; a++) {
        struct str title = a->question->instructions.text;

        if (title.length == 0)
            title = a->question->id;
        fputs(s.bold, stream);
        terminal_print(stream, title, min_size(terminal_columns(title), TITLE_COLUMNS));
        fprintf(stream, "%s\n", s.plain);
        print_rows(stream, a, &s);
        print_verdict(stream, a, &s);
        fputc('\n', stream);
    }
    fputs(s.faint, stream);
    terminal_print(stream, str_of(reply->model), 0);
    fprintf(stream, ": %zu tokens in %.0f ms%s\n", reply->input_tokens, 1000 * seconds, s.plain);
}
