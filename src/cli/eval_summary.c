#include "cli/eval_summary.h"

#include "base/numbers.h"
#include "clean/clean.h"
#include "cli/terminal.h"

#include <math.h>

enum { LISTED = 5, NAME_COLUMNS = 28, STATE_COLUMNS = 80 };

static const double COVERAGES[] = {0.1, 0.25, 0.5, 0.75, 0.9, 1};

static void heading(const char *name)
{
    printf("  %-12s", name);
}

static void print_brief(struct str text, size_t columns)
{
    terminal_print(stdout, text, terminal_columns(text) > columns ? columns : 0);
}

static void print_figure(const char *name, double value)
{
    if (!isnan(value))
        printf("%s %.3f   ", name, value);
}

static void print_figures(const struct question_figures *figures, bool replayed)
{
    const struct metrics *m = &figures->metrics;

    heading(replayed ? "agreement" : "accuracy");
    printf("%.3f   (95%%: %.3f to %.3f; the commonest label gets %.3f)\n", m->accuracy,
           m->accuracy_interval.low, m->accuracy_interval.high, m->majority);
    heading("");
    print_figure("macro-F1", m->macro_f1);
    print_figure("AUROC", m->auroc);
    print_figure("mean absolute error", m->mean_absolute_error);
    print_figure("Brier", m->brier);
    printf("ECE %.3f\n", m->ece);
    if (figures->question->type == QUESTION_NOUL) {
        heading("");
        print_figure("precision", m->options[NOUL_YES].precision);
        print_figure("recall", m->options[NOUL_YES].recall);
        printf("missed as a confident no: %zu of %zu\n", m->missed, m->options[NOUL_YES].labelled);
    }
}

/* Empties the sentence. */
static void print_sentence(const char *name, struct buffer *sentence)
{
    heading(name);
    terminal_print(stdout, buffer_str(sentence), 0);
    putchar('\n');
    buffer_clear(sentence);
}

static void print_readiness(const struct question_figures *figures, struct buffer *sentence)
{
    enum readiness readiness = report_judge(sentence, figures);

    print_sentence(readiness_titles[readiness], sentence);
    for (const struct report_warning *warning = report_warnings; warning->name; warning++)
        if (report_warns(sentence, warning, figures))
            print_sentence("warning", sentence);
}

static void print_verdicts(const struct metrics *m)
{
    heading("confident");
    printf("%.1f%% of answers", 100 * metrics_share(m->confident, m->count));
    if (m->confident > 0)
        printf("; %zu of those %zu are wrong (%.1f%%)", m->confident_wrong, m->confident,
               100 * metrics_share(m->confident_wrong, m->confident));
    if (m->confident > 0 && m->within > 0)
        printf(" by more than %zu", m->within);
    putchar('\n');
    for (size_t reason = 0, listed = 0; reason < REASON_COUNT; reason++) {
        if (m->reasons[reason] > 0) {
            heading(listed++ ? "" : "review");
            printf("%s %zu: %s\n", reason_names[reason], m->reasons[reason],
                   report_reasons[reason]);
        }
    }
}

static void print_coverage(const struct metrics *m)
{
    heading("the surest");
    for (size_t i = 0; i < COUNT_OF(COVERAGES); i++)
        printf("%s%4.0f%%", i ? "   " : "", 100 * COVERAGES[i]);
    putchar('\n');
    heading("  are right");
    for (size_t i = 0; i < COUNT_OF(COVERAGES); i++)
        printf("%s%.3f", i ? "   " : "", metrics_accuracy_at(m, COVERAGES[i]));
    putchar('\n');
}

static void print_mix_up(const struct question *question, size_t label, size_t answer)
{
    print_brief(labels_option_title(question, label), NAME_COLUMNS);
    fputs(" taken for ", stdout);
    print_brief(labels_option_title(question, answer), NAME_COLUMNS);
}

static void print_state(struct str state)
{
    CLEANUP(buffer) struct buffer shown = {0};

    clean_show_text(&shown, state);
    print_brief(shown.failed ? state : buffer_str(&shown), STATE_COLUMNS);
}

static void print_mistakes(const struct question_figures *figures, const struct dataset *dataset)
{
    const struct metrics *m = &figures->metrics;
    struct mistake mistakes[LISTED];
    size_t count = report_list_mistakes(mistakes, LISTED, figures, dataset);

    for (size_t i = 0; i < min_size(m->confusion_count, LISTED); i++) {
        heading(i ? "" : "confusions");
        printf("%zu × ", m->confusions[i].count);
        print_mix_up(figures->question, m->confusions[i].label, m->confusions[i].answer);
        putchar('\n');
    }
    for (size_t i = 0; i < count; i++) {
        struct mistake_place place = report_place(&mistakes[i]);

        heading(i ? "" : "worst");
        printf("%s %zu", place.unit, place.number);
        if (mistakes[i].copies > 0)
            printf(" and %zu more like it", mistakes[i].copies);
        fputs(": ", stdout);
        print_mix_up(figures->question, mistakes[i].label, mistakes[i].answer);
        printf(" at %.2f\n", mistakes[i].probability);
        heading("");
        fputs("  ", stdout);
        print_state(mistakes[i].example->request.state.text);
        putchar('\n');
    }
}

static void print_question(const struct question_figures *figures, const struct dataset *dataset,
                           struct buffer *sentence)
{
    putchar('\n');
    terminal_print(stdout, figures->question->id, 0);
    printf(" (%s)", question_type_names[figures->question->type]);
    if (figures->metrics.count > 0)
        printf(", %zu labels, calibration: %s", figures->metrics.count, figures->calibration);
    putchar('\n');
    print_readiness(figures, sentence);
    if (figures->metrics.count == 0)
        return;
    print_figures(figures, dataset->replayed);
    report_describe_thresholds(sentence, figures);
    print_sentence("threshold", sentence);
    print_verdicts(&figures->metrics);
    print_coverage(&figures->metrics);
    if (figures->pair.result != PAIR_NONE) {
        report_describe_pair(sentence, figures);
        print_sentence("pair", sentence);
    }
    print_mistakes(figures, dataset);
}

static void print_cell(double value)
{
    printf(isnan(value) ? "         -" : "%10.3f", value);
}

static void print_comparison(const struct report *report, size_t t, struct buffer *sentence)
{
    putchar('\n');
    terminal_print(stdout, report->dataset->topics[t].question.id, NAME_COLUMNS + 2);
    printf("%10s%10s%10s%10s%10s%10s\n", report->dataset->replayed ? "agreement" : "accuracy",
           "AUROC", "ECE", "confident", "wrong", "ms");
    for (size_t i = 0; i < report->count; i++) {
        const struct evaluation *e = &report->evaluations[i];
        const struct metrics *m = &e->questions[t].metrics;

        if (m->count == 0)
            continue;
        fputs("  ", stdout);
        terminal_print(stdout, str_of(e->model), NAME_COLUMNS);
        print_cell(m->accuracy);
        print_cell(m->auroc);
        print_cell(m->ece);
        print_cell(metrics_share(m->confident, m->count));
        print_cell(metrics_share(m->confident_wrong, m->confident));
        printf("%10.1f\n", e->median_seconds * 1e3);
        if (e->questions[t].behind.leader) {
            report_describe_lead(sentence, &e->questions[t]);
            print_sentence("", sentence);
        }
    }
}

static void print_title(const struct evaluation *e, const struct dataset *dataset)
{
    terminal_print(stdout, str_of(e->model), 0);
    printf(" on %zu %s", dataset->example_count - e->refused,
           dataset->replayed ? "recorded requests, whose answers stand as labels"
                             : "labelled rows");
    if (dataset->unlabelled > 0)
        printf(" (%zu more have no %s)", dataset->unlabelled,
               dataset->replayed ? "answer" : "label");
    if (e->timed > 0)
        printf(": %.1f ms a request, %.1f at the 95th centile", e->median_seconds * 1e3,
               e->slow_seconds * 1e3);
    putchar('\n');
}

bool eval_summary_print(const struct report *report, struct error *err)
{
    const struct dataset *dataset = report->dataset;
    CLEANUP(buffer) struct buffer sentence = {0};

    for (size_t i = 0; i < report->count; i++) {
        const struct evaluation *e = &report->evaluations[i];

        if (i > 0)
            putchar('\n');
        print_title(e, dataset);
        for (size_t t = 0; t < dataset->topic_count; t++)
            print_question(&e->questions[t], dataset, &sentence);
    }
    for (size_t t = 0; report->count > 1 && t < dataset->topic_count; t++)
        print_comparison(report, t, &sentence);
    return buffer_check(&sentence, err);
}
