/* The section on one model's answers to one question. */
#include "api/dumps.h"
#include "base/numbers.h"
#include "clean/clean.h"
#include "report/html.h"

#include <math.h>

enum { MISTAKES_SHOWN = 12, CONFUSIONS_SHOWN = 10, OPTIONS_SHOWN = 10 };
enum { OPENING_BYTES = 240, STATE_BYTES_SHOWN = 50000 };

static void write_reasons(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;
    CLEANUP(buffer) struct buffer sentence = {0};

    report_describe_thresholds(&sentence, figures);
    html_sentence(out, "<h3>The threshold in force</h3><p>", &sentence, "</p>");
    if (figures->pair.result != PAIR_NONE) {
        report_describe_pair(&sentence, figures);
        html_sentence(out, "<h3>Does the second model help?</h3><p>", &sentence, "</p>");
    }
    if (m->confident == m->count)
        return;
    buffer_add(out, STR("<h3>Why answers go to a person</h3><ul class=reasons>"));
    for (size_t reason = 0; reason < REASON_COUNT; reason++) {
        if (m->reasons[reason] > 0) {
            buffer_printf(out, "<li><b>%zu</b><span>", m->reasons[reason]);
            html_prose(out, str_of(report_reasons[reason]));
            buffer_printf(out, " <small>(%s)</small></span>", reason_names[reason]);
        }
    }
    buffer_add(out, STR("</ul>\n"));
}

/* A long name may wrap after an underscore. */
static void write_option(struct buffer *out, const char *opening, const struct question *question,
                         size_t option)
{
    struct str title = labels_option_title(question, option);

    buffer_printf(out, "%s<bdi>", opening);
    for (size_t i = 0; i < title.length; i++)
        html_element(out, "", (struct str){title.data + i, 1}, title.data[i] == '_' ? "<wbr>" : "");
    buffer_add(out, STR("</bdi>"));
}

static void percent_cell(struct buffer *out, double share)
{
    buffer_printf(out, isnan(share) ? "<td class=n>–" : "<td class=n>%.0f%%", 100 * share);
}

/* By F1, where one that has none is last, and then by the rows that it costs. */
static bool is_weaker(const struct option_metrics *a, const struct option_metrics *b)
{
    if (fmin(a->f1, 2) != fmin(b->f1, 2))
        return fmin(a->f1, 2) < fmin(b->f1, 2);
    return a->labelled > b->labelled;
}

static void sort_by_weakness(size_t *order, const struct metrics *m, size_t options)
{
    for (size_t k = 0; k < options; k++) {
        size_t at = k;

        for (; at > 0 && is_weaker(&m->options[k], &m->options[order[at - 1]]); at--)
            order[at] = order[at - 1];
        order[at] = k;
    }
}

static void write_options(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;
    size_t options = figures->question->option_count, order[MAX_OPTIONS];
    bool is_choice = figures->question->type == QUESTION_CHOICE;

    sort_by_weakness(order, m, options);
    buffer_add(out, STR("<div class=options><h3>"));
    if (options > OPTIONS_SHOWN)
        buffer_printf(out, "The %d weakest of %zu options", OPTIONS_SHOWN, options);
    else
        buffer_add(out, is_choice ? STR("Options, the weakest first") : STR("Each answer"));
    buffer_add(out, STR("</h3><table><tr><th>Label<th class=n>Rows<th class=n>Found"
                        "<th class=n>Right"));
    for (size_t i = 0; i < min_size(options, OPTIONS_SHOWN); i++) {
        size_t k = is_choice ? order[i] : i;

        buffer_add(out, STR("\n<tr>"));
        write_option(out, "<td>", figures->question, k);
        buffer_printf(out, "<td class=n>%zu", m->options[k].labelled);
        percent_cell(out, m->options[k].recall);
        percent_cell(out, m->options[k].precision);
    }
    buffer_add(out, STR("</table><small>Found: the share of its rows that got this answer. Right: "
                        "how often this answer was right. Weakness counts both.</small></div>\n"));
}

static void write_confusions(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    if (m->confusion_count == 0)
        return;
    buffer_add(out, STR("<div class=confusions><h3>Commonest mix-ups</h3><table>"
                        "<tr><th>Label<th>Answer<th class=n>Rows"));
    for (size_t i = 0; i < min_size(m->confusion_count, CONFUSIONS_SHOWN); i++) {
        buffer_add(out, STR("\n<tr>"));
        write_option(out, "<td>", figures->question, m->confusions[i].label);
        write_option(out, "<td>", figures->question, m->confusions[i].answer);
        buffer_printf(out, "<td class=n>%zu", m->confusions[i].count);
    }
    buffer_add(out, STR("</table></div>\n"));
}

/* An object, such as a row's subject and body, has a line for each key. */
static void add_readable(struct buffer *out, struct content state)
{
    struct str key;
    json_t *value;

    if (!json_is_object(state.json))
        clean_show_text(out, state.text);
    json_object_keylen_foreach ((json_t *)state.json, key.data, key.length, value) {
        if (out->length > 0)
            buffer_add_char(out, '\n');
        buffer_add(out, key);
        buffer_add(out, STR(": "));
        if (json_is_string(value))
            clean_show_text(out, json_str(value));
        else
            dumps_value(out, value);
    }
}

/* At most so many bytes, in whole characters. */
static struct str opening_of(struct str text, size_t bytes)
{
    size_t length = min_size(text.length, bytes);

    while (length < text.length && (text.data[length] & 0xc0) == 0x80)
        length--;
    return (struct str){text.data, length};
}

static void write_state(struct buffer *out, struct content state)
{
    CLEANUP(buffer) struct buffer readable = {0};

    add_readable(&readable, state);
    out->failed |= readable.failed;

    struct str text = buffer_str(&readable), shown = opening_of(text, STATE_BYTES_SHOWN);
    bool folds = text.length > OPENING_BYTES;

    if (folds)
        html_element(out, "<details><summary><span dir=auto>", opening_of(text, OPENING_BYTES),
                     "… </span></summary>");
    html_element(out, "<p class=text dir=auto>", shown, "</p>");
    if (shown.length < text.length)
        buffer_printf(out, "<small>Your file has %zu more bytes of it.</small>",
                      text.length - shown.length);
    if (folds)
        buffer_add(out, STR("</details>"));
}

static void write_mistakes(struct buffer *out, const struct question_figures *figures,
                           const struct dataset *dataset)
{
    struct mistake mistakes[MISTAKES_SHOWN];
    size_t count = report_list_mistakes(mistakes, MISTAKES_SHOWN, figures, dataset);

    if (count == 0)
        return;
    buffer_add(out, STR("<h3>Its surest mistakes</h3><small>Read these first: sometimes it is the "
                        "label that is wrong.</small><ul class=mistakes>"));
    for (const struct mistake *m = mistakes; m < mistakes + count; m++) {
        struct mistake_place place = report_place(m);

        write_option(out, "\n<li><p class=mix-up><span>Label</span>", figures->question, m->label);
        write_option(out, "<span>Answer</span>", figures->question, m->answer);
        buffer_printf(out, "<small>%s %zu", place.unit, place.number);
        if (m->copies > 0)
            buffer_printf(out, " and %zu cop%s", m->copies, m->copies == 1 ? "y" : "ies");
        buffer_printf(out, " · %.0f%% sure · %s</small></p>", 100 * m->probability,
                      m->is_confident ? "<span class=alone>on its own</span>" : "to a person");
        write_state(out, m->example->request.state);
    }
    buffer_add(out, STR("</ul>\n"));
}

static void tile(struct buffer *out, const char *name, double value, const char *note)
{
    if (!isnan(value))
        buffer_printf(out, "<div>%s<b>%.3f</b><small>%s</small></div>", name, value, note);
}

static void write_statistics(struct buffer *out, const struct evaluation *e,
                             const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    buffer_add(out, STR("<h3>For statisticians</h3><div class='tiles minor'>"));
    tile(out, "Mean error", m->mean_absolute_error, "levels between score and label");
    tile(out, "Macro-F1", m->macro_f1, "each option counts the same");
    tile(out, "AUROC", m->auroc, "0.5 is chance, 1 ranks perfectly");
    tile(out, "ECE", m->ece, "how far probabilities are off; 0 is best");
    tile(out, "Brier", m->brier, "squared error; 0 is best");
    buffer_printf(out, "</div><small>A request took %.1f ms.", e->median_seconds * 1e3);
    html_element(out, " Calibration: ", str_of(figures->calibration), ".</small>");
}

void html_write_details(struct buffer *out, const struct report *report, size_t model, size_t t)
{
    const struct evaluation *e = &report->evaluations[model];
    const struct question_figures *figures = &e->questions[t];

    buffer_printf(out, "<section class=details id=q%zu-%zu>", t, model);
    html_element(out, "<h2><bdi>", figures->question->id, "</bdi> ");
    html_element(out, "<span class=soft>by ", str_of(e->model), "</span></h2>");
    write_reasons(out, figures);
    buffer_add(out, STR("<div class=two>"));
    write_options(out, figures);
    write_confusions(out, figures);
    buffer_add(out, STR("</div>"));
    write_mistakes(out, figures, report->dataset);
    buffer_add(out, STR("<div class=two>"));
    html_write_risk_coverage(out, figures);
    html_write_reliability(out, &figures->metrics);
    buffer_add(out, STR("</div>"));
    write_statistics(out, e, figures);
    buffer_add(out, STR("</section>\n"));
}
