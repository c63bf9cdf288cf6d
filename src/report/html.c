/* A report for people: one page with no script, that loads nothing. */
#include "base/numbers.h"
#include "report/report.h"

#include <math.h>

enum { MISTAKES_SHOWN = 12, CONFUSIONS_SHOWN = 10, OPTIONS_SHOWN = 10, STATE_BYTES_SHOWN = 400 };

/* A plot's frame, in the units of its view box. */
enum { LEFT = 52, TOP = 12, WIDTH = 372, HEIGHT = 232, CURVE_POINTS = 200 };

static const char HEAD[] =
    "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n<style>\n"
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b2230;--soft:#5b6577;"
    "--rule:#e1e5ec;--a:#2563c9;--b:#c2620a;--c:#8a4fc4;--warn:#fdf1d6;--note:#e9f0fc}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--ink:#e6e9ef;"
    "--soft:#9aa4b5;--rule:#2e3542;--a:#6ea4ff;--b:#f0a04b;--c:#c39bf0;--warn:#453714;"
    "--note:#1e2d47}}\n"
    "body{margin:0 auto;padding:24px 16px;max-width:980px;background:var(--page);color:var(--ink);"
    "font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:24px;margin:0}h2{font-size:19px;margin:0}h3{font-size:15px;margin:0 0 2px}\n"
    "section{background:var(--card);border:1px solid var(--rule);border-radius:10px;padding:20px;"
    "margin-top:20px}\n"
    "p{margin:2px 0 10px}small,.soft,th{color:var(--soft);font-weight:400}small{font-size:13px}\n"
    ".warn,.note{padding:10px 14px;border-radius:6px;background:var(--note)}"
    ".warn{background:var(--warn)}\n"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(135px,1fr));gap:14px;"
    "margin:16px 0}.tiles b{display:block;font-size:25px;line-height:1.2}\n"
    ".two{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(340px,100%),1fr));"
    "gap:20px 36px;margin:22px 0}\n"
    ".wide{overflow-x:auto}.wide table{min-width:640px}\n"
    "table{width:100%;border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}\n"
    "td,th{padding:5px 12px 5px 0;border-bottom:1px solid var(--rule);text-align:left;"
    "vertical-align:top}th,.n,.k{overflow-wrap:normal}.n{text-align:right;white-space:nowrap}\n"
    "a{color:var(--a)}svg{width:100%;font-size:12px}svg text{fill:var(--soft)}"
    "svg line{stroke:var(--rule)}\n"
    ".a{color:var(--a)}.b{color:var(--b)}.c{color:var(--c)}circle{fill:currentColor}\n"
    "polyline{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round}"
    "polyline.b,polyline.c{stroke-width:1.25}"
    "svg .ideal{stroke:var(--soft);stroke-dasharray:4 4}\n"
    "</style>\n";

static void text(struct buffer *out, struct str s)
{
    for (size_t i = 0; i < s.length; i++) {
        unsigned char c = (unsigned char)s.data[i];

        if (c < ' ' || c == 0x7f)
            buffer_add_char(out, ' ');
        else if (strchr("<>&\"'", c))
            buffer_printf(out, "&#%d;", c);
        else
            buffer_add_char(out, (char)c);
    }
}

static void element(struct buffer *out, const char *opening, struct str s, const char *closing)
{
    buffer_add(out, str_of(opening));
    text(out, s);
    buffer_add(out, str_of(closing));
}

static void shortened(struct buffer *out, struct str s)
{
    size_t length = min_size(s.length, STATE_BYTES_SHOWN);

    while (length < s.length && (s.data[length] & 0xc0) == 0x80)
        length--;
    element(out, "<td dir=auto>", (struct str){s.data, length}, length < s.length ? "…" : "");
}

static void figure_cell(struct buffer *out, double value)
{
    buffer_printf(out, isnan(value) ? "<td class=n>–" : "<td class=n>%.3f", value);
}

static void percent_cell(struct buffer *out, double share)
{
    buffer_printf(out, isnan(share) ? "<td class=n>–" : "<td class=n>%.1f%%", 100 * share);
}

static void option_cell(struct buffer *out, const struct question *question, size_t option)
{
    element(out, "<td class=k dir=auto>", labels_option_title(question, option), "");
}

static double x_of(double share)
{
    return LEFT + share * WIDTH;
}

static double y_of(double share)
{
    return TOP + (1 - share) * HEIGHT;
}

/* Both axes are in percent: x up to 100, and y up to 100 * top. */
static void open_plot(struct buffer *out, const char *x_name, const char *y_name, double top)
{
    buffer_printf(out, "<svg viewBox='0 0 %d %d' role=img aria-label='%s against %s'>",
                  LEFT + WIDTH + 18, TOP + HEIGHT + 42, y_name, x_name);
    for (int step = 0; step <= 5; step++) {
        double share = step / 5.0;

        buffer_printf(out,
                      "<line x1=%d x2=%d y1=%.1f y2=%.1f />"
                      "<text x=%d y=%.1f text-anchor=end>%.0f%%</text>"
                      "<text x=%.1f y=%d text-anchor=middle>%d%%</text>",
                      LEFT, LEFT + WIDTH, y_of(share), y_of(share), LEFT - 6, y_of(share) + 4,
                      100 * share * top, x_of(share), TOP + HEIGHT + 18, 20 * step);
    }
    buffer_printf(out,
                  "<text x=%d y=%d text-anchor=middle>%s</text>"
                  "<text transform='translate(11 %d) rotate(-90)' text-anchor=middle>%s</text>",
                  LEFT + WIDTH / 2, TOP + HEIGHT + 37, x_name, TOP + HEIGHT / 2, y_name);
}

static void write_reliability(struct buffer *out, const struct metrics *m)
{
    buffer_add(out, STR("<div><h3>Reliability</h3><small>On the dashed line, probabilities mean "
                        "what they say; below it they are too sure. A dot's area shows its "
                        "rows.</small>"));
    open_plot(out, "probability of the answer", "share that is right", 1);
    buffer_printf(out, "<line class=ideal x1=%d y1=%d x2=%d y2=%d />", LEFT, TOP + HEIGHT,
                  LEFT + WIDTH, TOP);
    for (const struct bin *bin = m->bins; bin < m->bins + RELIABILITY_BINS; bin++) {
        if (bin->count == 0)
            continue;

        struct interval range =
            binomial_interval((size_t)lround(bin->accuracy * (double)bin->count), bin->count);
        double x = x_of(bin->probability);
        buffer_printf(out,
                      "<polyline class=a opacity=.3 points='%.1f,%.1f %.1f,%.1f' />"
                      "<circle class=a cx=%.1f cy=%.1f r=%.1f><title>%zu rows: %.1f%% said, %.1f%% "
                      "right</title></circle>",
                      x, y_of(range.low), x, y_of(range.high), x, y_of(bin->accuracy),
                      fmax(2.5, 11 * sqrt(metrics_share(bin->count, m->count))), bin->count,
                      100 * bin->probability, 100 * bin->accuracy);
    }
    buffer_add(out, STR("</svg></div>\n"));
}

/* The first few answers say too little, and would set the scale. */
static const double CURVE_START = 0.05;

static double curve_share(size_t point)
{
    return CURVE_START + (1 - CURVE_START) * (double)point / CURVE_POINTS;
}

static double highest_risk(const struct metrics *m)
{
    double highest = 0;

    for (size_t point = 0; m->count > 0 && point <= CURVE_POINTS; point++)
        highest = fmax(highest, 1 - metrics_accuracy_at(m, curve_share(point)));
    return highest;
}

static void write_curve(struct buffer *out, const struct metrics *m, char colour, double top)
{
    buffer_printf(out, "<polyline class=%c points='", colour);
    for (size_t point = 0; point <= CURVE_POINTS; point++)
        buffer_printf(out, "%.1f,%.1f ", x_of(curve_share(point)),
                      y_of((1 - metrics_accuracy_at(m, curve_share(point))) / top));
    buffer_add(out, STR("' />"));
}

static void write_risk_coverage(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics, *alone = figures->pair.alone;
    double risk = metrics_share(m->confident_wrong, m->confident);
    double highest =
        fmax(fmax(highest_risk(m), risk), fmax(highest_risk(&alone[0]), highest_risk(&alone[1])));
    double top = fmax(1, ceil(highest * 20)) / 20;

    buffer_add(out, STR("<div><h3>Risk against coverage</h3><small>Mistakes among the surest "
                        "answers, as more are acted on. The dot is what is passed as "
                        "confident now.</small>"));
    open_plot(out, "share of answers acted on", "share of those that is wrong", top);
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (alone[v].count > 0)
            write_curve(out, &alone[v], "bc"[v], top);
    write_curve(out, m, 'a', top);
    if (m->confident > 0)
        buffer_printf(out, "<circle class=a cx=%.1f cy=%.1f r=5 />",
                      x_of(metrics_share(m->confident, m->count)), y_of(risk / top));
    buffer_add(out, STR("</svg>"));
    if (figures->pair.result > PAIR_UNCHECKED)
        buffer_add(out, STR("<small class=a>━ the pair</small>"));
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (alone[v].count > 0) {
            buffer_printf(out, " &ensp;<small class=%c>", "bc"[v]);
            element(out, "─ ", str_of(figures->pair.names[v]), " alone</small>");
        }
    }
    buffer_add(out, STR("</div>\n"));
}

static void tile(struct buffer *out, const char *name, double value, const char *note)
{
    if (!isnan(value))
        buffer_printf(out, "<div>%s<b>%.3f</b><small>%s</small></div>", name, value, note);
}

static void write_tiles(struct buffer *out, const struct question_figures *figures,
                        const char *accuracy)
{
    const struct metrics *m = &figures->metrics;

    buffer_printf(out,
                  "<div class=tiles><div>%s<b>%.1f%%</b><small>95%% interval %.1f–%.1f; the "
                  "commonest label gets %.1f</small></div>"
                  "<div>Confident<b>%.1f%%</b><small>%zu answers, of which %zu wrong",
                  accuracy, 100 * m->accuracy, 100 * m->accuracy_interval.low,
                  100 * m->accuracy_interval.high, 100 * m->majority,
                  100 * metrics_share(m->confident, m->count), m->confident, m->confident_wrong);
    if (m->confident > 0)
        buffer_printf(out, " (%.1f%%)", 100 * metrics_share(m->confident_wrong, m->confident));
    buffer_add(out, STR("</small></div>"));
    if (figures->question->type == QUESTION_NOUL && m->options[NOUL_YES].labelled > 0)
        buffer_printf(out,
                      "<div>Missed<b>%.1f%%</b><small>%zu of %zu true cases were a confident "
                      "no</small></div>",
                      100 * metrics_share(m->missed, m->options[NOUL_YES].labelled), m->missed,
                      m->options[NOUL_YES].labelled);
    else if (figures->question->type == QUESTION_SCORE)
        tile(out, "Mean error", m->mean_absolute_error, "levels between score and label");
    else
        tile(out, "Macro-F1", m->macro_f1, "each option counts the same");
    tile(out, "AUROC", m->auroc, "0.5 is chance, 1 ranks perfectly");
    tile(out, "ECE", m->ece, "how far probabilities are off; 0 is best");
    tile(out, "Brier", m->brier, "squared error; 0 is best");
    buffer_add(out, STR("</div>\n"));
}

static void write_remarks(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;
    CLEANUP(buffer) struct buffer sentence = {0};
    const char *joint = "<p class=soft>Sent to review for: ";

    if (figures->fitted_on > 0)
        buffer_printf(out,
                      "<p class=warn>The calibration was fitted on %zu of these %zu rows, so these "
                      "figures are better than new rows will give.</p>\n",
                      figures->fitted_on, m->count);
    if (figures->pair.result != PAIR_NONE) {
        report_describe_pair(&sentence, figures);
        element(out, "<p class=note>", buffer_str(&sentence), "</p>\n");
        out->failed |= sentence.failed;
    }
    for (size_t reason = 0; reason < REASON_COUNT; reason++) {
        if (m->reasons[reason] > 0) {
            buffer_printf(out, "%s%s (%zu)", joint, reason_names[reason], m->reasons[reason]);
            joint = ", ";
        }
    }
}

static void write_confusions(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;

    buffer_add(out, STR("<div><h3>Commonest confusions</h3><table>"
                        "<tr><th>Label<th>Answer<th class=n>Rows"));
    for (size_t i = 0; i < m->confusion_count && i < CONFUSIONS_SHOWN; i++) {
        buffer_add(out, STR("\n<tr>"));
        option_cell(out, figures->question, m->confusions[i].label);
        option_cell(out, figures->question, m->confusions[i].answer);
        buffer_printf(out, "<td class=n>%zu", m->confusions[i].count);
    }
    buffer_add(out, STR("</table></div>\n"));
}

/* How many options have a lower F1; one with none is last. */
static size_t weakness_rank(const struct metrics *m, size_t options, size_t option)
{
    double own = fmin(m->options[option].f1, 2);
    size_t rank = 0;

    for (size_t k = 0; k < options; k++)
        rank += fmin(m->options[k].f1, 2) < own || (fmin(m->options[k].f1, 2) == own && k < option);
    return rank;
}

static void write_options(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics;
    size_t options = figures->question->option_count;

    buffer_printf(out,
                  "<div><h3>%s</h3><table><tr><th>Option<th class=n>Labels<th class=n>Precision"
                  "<th class=n>Recall",
                  options > OPTIONS_SHOWN ? "Weakest options" : "Options");
    for (size_t k = 0; k < options; k++) {
        if (weakness_rank(m, options, k) >= OPTIONS_SHOWN)
            continue;
        buffer_add(out, STR("\n<tr>"));
        option_cell(out, figures->question, k);
        buffer_printf(out, "<td class=n>%zu", m->options[k].labelled);
        percent_cell(out, m->options[k].precision);
        percent_cell(out, m->options[k].recall);
    }
    buffer_add(out, STR("</table></div>\n"));
}

static void write_mistakes(struct buffer *out, const struct question_figures *figures,
                           const struct dataset *dataset)
{
    const struct ranked *mistake;

    buffer_add(out, STR("<h3>Surest mistakes</h3><small>Check these labels first: some of them "
                        "are often what is wrong.</small><div class=wide><table><tr>"
                        "<th class=n>Line<th>State<th>Label<th>Answer<th class=n>p<th>Verdict"));
    for (size_t shown = 0, place = 0;
         shown < MISTAKES_SHOWN && (mistake = metrics_next_mistake(&figures->metrics, &place));
         shown++) {
        const struct prediction *prediction = mistake->prediction;
        const struct example *example = &dataset->examples[prediction->example];
        size_t answer = answer_top_option(prediction->p, figures->question->option_count);

        buffer_printf(out, "\n<tr><td class='n soft'>%zu", example->line);
        shortened(out, example->request.state.text);
        option_cell(out, figures->question, prediction->label);
        option_cell(out, figures->question, answer);
        figure_cell(out, prediction->p[answer]);
        buffer_printf(out, "<td class=k>%s", prediction->reasons ? "review" : "confident");
    }
    buffer_add(out, STR("</table></div>\n"));
}

static void write_question(struct buffer *out, const struct report *report, size_t model, size_t t)
{
    const struct evaluation *e = &report->evaluations[model];
    const struct question_figures *figures = &e->questions[t];
    const struct metrics *m = &figures->metrics;

    buffer_printf(out, "<section id=q%zu-%zu>", t, model);
    element(out, "<h2>", figures->question->id, " ");
    element(out, "<span class=soft>by ", str_of(e->model), "</span></h2>");
    element(out, "<p dir=auto>", figures->question->instructions.text, "<br>");
    buffer_printf(out, "<small>%s, %zu labels, calibration: ",
                  question_type_names[figures->question->type], m->count);
    element(out, "", str_of(figures->calibration), "</small></p>\n");
    write_tiles(out, figures, report->dataset->replayed ? "Agreement" : "Accuracy");
    write_remarks(out, figures);
    buffer_add(out, STR("<div class=two>"));
    write_reliability(out, m);
    write_risk_coverage(out, figures);
    write_options(out, figures);
    if (m->right < m->count)
        write_confusions(out, figures);
    buffer_add(out, STR("</div>\n"));
    if (m->right < m->count)
        write_mistakes(out, figures, report->dataset);
    buffer_add(out, STR("</section>\n"));
}

static void write_overview_row(struct buffer *out, const struct report *report, size_t model,
                               size_t t)
{
    const struct evaluation *e = &report->evaluations[model];
    const struct metrics *m = &e->questions[t].metrics;

    buffer_printf(out, "\n<tr><td><a href=#q%zu-%zu>", t, model);
    element(out, "", e->questions[t].question->id, "</a>");
    element(out, "<td>", str_of(e->model), "");
    percent_cell(out, m->accuracy);
    figure_cell(out, m->macro_f1);
    figure_cell(out, m->auroc);
    figure_cell(out, m->ece);
    percent_cell(out, metrics_share(m->confident, m->count));
    percent_cell(out, metrics_share(m->confident_wrong, m->confident));
    buffer_printf(out, "<td class=n>%.1f ms", e->median_seconds * 1e3);
}

static void write_each(struct buffer *out, const struct report *report,
                       void (*write)(struct buffer *, const struct report *, size_t, size_t))
{
    for (size_t t = 0; t < report->dataset->topic_count; t++)
        for (size_t model = 0; model < report->count; model++)
            if (report->evaluations[model].questions[t].metrics.count > 0)
                write(out, report, model, t);
}

bool report_write_html(struct buffer *out, const struct report *report, struct error *err)
{
    const struct dataset *dataset = report->dataset;

    buffer_add(out, str_of(HEAD));
    element(out, "<title>umpire eval: ", str_of(dataset->name), "</title>\n");
    element(out, "<h1>umpire eval</h1><p class=soft>", str_of(dataset->name), "");
    buffer_printf(out, ": %zu %s</p>\n", dataset->example_count,
                  dataset->replayed ? "recorded requests. The recorded answers stand as labels, so "
                                      "“wrong” means “differs”."
                                    : "labelled rows");
    for (const struct evaluation *e = report->evaluations; e < report->evaluations + report->count;
         e++) {
        if (e->refused > 0) {
            element(out, "<p class=warn>", str_of(e->model), "");
            buffer_printf(out, " did not answer %zu rows; they are left out.</p>\n", e->refused);
        }
    }
    buffer_printf(out,
                  "<section class=wide><table><tr><th>Question<th>Model<th class=n>%s"
                  "<th class=n>Macro-F1<th class=n>AUROC<th class=n>ECE<th class=n>Confident"
                  "<th class=n>Of those, wrong<th class=n>A request",
                  dataset->replayed ? "Agreement" : "Accuracy");
    write_each(out, report, write_overview_row);
    buffer_add(out, STR("</table></section>\n"));
    write_each(out, report, write_question);
    return buffer_check(out, err);
}
