/* A report for people: one page with no script, that loads nothing. It opens with whether each
 * model can be used, then has a card for each question, and then the details. */
#include "report/html.h"

#include "base/embedded.h"
#include "base/numbers.h"

static const char HEAD[] =
    "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n";

static const char TERMS[] =
    "<p class=terms>A model answers <b>on its own</b> when its verdict is <i>confident</i>: it is "
    "sure enough, and found no warning sign. Any other answer goes <b>to a person</b>, with the "
    "verdict <i>review</i>. A range says where the true figure lies, 19 times in 20. <i>Ready</i> "
    "asks only that an error is not too high, so its range may end just above the limit.</p>\n";

static enum readiness judge(const struct question_figures *figures)
{
    CLEANUP(buffer) struct buffer unused = {0};

    return report_judge(&unused, figures);
}

/* Links a question at the end of an item, which the first one opens. */
static void list_question(struct buffer *out, size_t listed, const char *title,
                          const struct dataset *dataset, size_t t)
{
    if (listed == 0)
        buffer_printf(out, "<li>%s", title);
    if (dataset->topic_count == 1)
        return;
    buffer_printf(out, "%s<a href=#q%zu>", listed > 0 ? ", " : ": ", t);
    html_element(out, "<bdi>", dataset->topics[t].question.id, "</bdi></a>");
}

static void write_summary_warnings(struct buffer *out, const struct evaluation *e,
                                   const struct dataset *dataset)
{
    CLEANUP(buffer) struct buffer unused = {0};

    buffer_add(out, STR("<ul class=warnings>"));
    for (const struct report_warning *warning = report_warnings; warning->name; warning++)
        for (size_t t = 0, listed = 0; t < dataset->topic_count; t++)
            if (report_warns(&unused, warning, &e->questions[t]))
                list_question(out, listed++, warning->title, dataset, t);
    if (e->refused > 0)
        buffer_printf(out, "<li>It refused %zu of the rows, which are left out", e->refused);
    buffer_add(out, STR("</ul>"));
}

static void write_summary(struct buffer *out, const struct evaluation *e,
                          const struct dataset *dataset)
{
    size_t counts[NOT_READY + 1] = {0}, all = dataset->topic_count;
    enum readiness overall = NOT_PROVEN;

    for (size_t t = 0; t < all; t++)
        counts[judge(&e->questions[t])]++;
    if (counts[READY] == all || counts[NOT_READY] == all)
        overall = counts[READY] == all ? READY : NOT_READY;

    buffer_printf(out, "<section class='summary %s'>", readiness_names[overall]);
    html_element(out, "<h2>", str_of(e->model), " ");
    if (overall == READY)
        buffer_add(out, STR("is ready to use"));
    else if (counts[READY] > 0)
        buffer_printf(out, "is ready for %zu of %zu questions", counts[READY], all);
    else
        buffer_add(out, overall == NOT_READY ? STR("is not ready to use")
                                             : STR("is not proven on these rows"));
    buffer_add(out, STR("</h2><ul class=questions>"));
    for (enum readiness readiness = READY; all > 1 && readiness <= NOT_READY; readiness++)
        for (size_t t = 0, listed = 0; t < all; t++)
            if (judge(&e->questions[t]) == readiness)
                list_question(out, listed++, readiness_titles[readiness], dataset, t);
    buffer_add(out, STR("</ul>"));
    write_summary_warnings(out, e, dataset);
    buffer_add(out, STR("</section>\n"));
}

static void write_outcomes(struct buffer *out, const struct metrics *m)
{
    const struct {
        const char *class, *name;
        size_t count;
    } parts[] = {{"right", "right on its own", m->confident - m->confident_wrong},
                 {"wrong", "wrong on its own", m->confident_wrong},
                 {"person", "to a person", m->count - m->confident}};

    buffer_add(out, STR("<div class=outcomes>"));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count > 0)
            buffer_printf(out, "<i class=%s style='flex:%zu'></i>", parts[i].class, parts[i].count);
    buffer_add(out, STR("</div><ul class='legend inline'>"));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buffer_printf(out, "<li><i class='dot %s'></i>%zu %s", parts[i].class, parts[i].count,
                      parts[i].name);
    buffer_add(out, STR("</ul>"));
}

/* Leaves the note open. */
static void open_share(struct buffer *out, const char *name, size_t part, size_t whole)
{
    struct interval range = binomial_interval(part, whole);

    buffer_printf(out, "<div>%s<b>%.1f%%</b><small>%zu of %zu; <span>range %.0f–%.0f%%</span>",
                  name, 100 * metrics_share(part, whole), part, whole, 100 * range.low,
                  100 * range.high);
}

static void write_share(struct buffer *out, const char *name, size_t part, size_t whole)
{
    if (whole == 0)
        return;
    open_share(out, name, part, whole);
    buffer_add(out, STR("</small></div>"));
}

static void write_shares(struct buffer *out, const struct question_figures *figures, bool replayed)
{
    const struct metrics *m = &figures->metrics;

    buffer_add(out, STR("<div class=tiles>"));
    write_share(out, "On its own", m->confident, m->count);
    write_share(out, "Of those, wrong", m->confident_wrong, m->confident);
    if (figures->question->type == QUESTION_NOUL)
        write_share(out, "Yes cases missed", m->missed, m->options[NOUL_YES].labelled);
    open_share(out, replayed ? "Agrees, of all rows" : "Right, of all rows", m->right, m->count);
    buffer_printf(out, ". The commonest label gets %.1f%%</small></div></div>", 100 * m->majority);
}

static void write_result(struct buffer *out, const struct report *report, size_t model, size_t t)
{
    const struct evaluation *e = &report->evaluations[model];
    const struct question_figures *figures = &e->questions[t];
    CLEANUP(buffer) struct buffer sentence = {0};
    enum readiness readiness = report_judge(&sentence, figures);

    buffer_printf(out, "<div class=result><h3><span class='badge %s'>%s</span>",
                  readiness_names[readiness], readiness_titles[readiness]);
    html_element(out, "<span>", str_of(e->model), "</span>");
    if (figures->metrics.count > 0)
        buffer_printf(out, "<a href=#q%zu-%zu>Details</a>", t, model);
    buffer_add(out, STR("</h3><p class=why>"));
    html_prose(out, buffer_str(&sentence));
    out->failed |= sentence.failed;
    if (figures->refusal)
        html_element(out, "<p class=soft>", str_of(figures->refusal), "</p>");
    if (figures->metrics.count > 0) {
        write_outcomes(out, &figures->metrics);
        write_shares(out, figures, report->dataset->replayed);
    }
    buffer_add(out, STR("<ul class=warnings>"));
    for (const struct report_warning *warning = report_warnings; warning->name; warning++)
        if (report_warns(&sentence, warning, figures))
            html_sentence(out, "<li>", &sentence, "");
    buffer_add(out, STR("</ul>"));
    if (figures->behind.leader) {
        buffer_clear(&sentence);
        report_describe_lead(&sentence, figures);
        html_sentence(out, "<p class=note>", &sentence, "</p>");
    }
    buffer_add(out, STR("</div>\n"));
}

static void write_card(struct buffer *out, const struct report *report, size_t t)
{
    const struct dataset *dataset = report->dataset;
    const struct question *question = &dataset->topics[t].question;
    size_t labels = dataset->topics[t].count;

    buffer_printf(out, "<section class=question id=q%zu>", t);
    html_element(out, "<h2 dir=auto>",
                 question->instructions.text.length > 0 ? question->instructions.text
                                                        : question->id,
                 "</h2>");
    html_element(out, "<p class=soft><bdi>", question->id, "</bdi>");
    buffer_printf(out, " · %zu rows", labels);
    if (!dataset->replayed && labels < dataset->example_count)
        buffer_printf(out, "; %zu more have no label for it", dataset->example_count - labels);
    for (size_t model = 0; model < report->count; model++)
        write_result(out, report, model, t);
    buffer_add(out, STR("</section>\n"));
}

static void write_heading(struct buffer *out, const struct dataset *dataset)
{
    html_element(out, "<title>umpire eval: ", str_of(dataset->name), "</title>\n");
    html_element(out, "<header><h1>Can the model be used?</h1><p class=soft>",
                 str_of(dataset->name), "");
    buffer_printf(out, ": %zu %s.", dataset->example_count,
                  dataset->replayed ? "recorded requests. The recorded answers stand as labels, so "
                                      "“wrong” means “differs”"
                                    : "labelled rows");
    if (dataset->unlabelled > 0)
        buffer_printf(out, " Left out for having no %s: %zu.",
                      dataset->replayed ? "answer" : "label", dataset->unlabelled);
    buffer_add(out, STR("</p></header>\n"));
}

bool report_write_html(struct buffer *out, const struct report *report, struct error *err)
{
    const struct dataset *dataset = report->dataset;

    buffer_printf(out, "%s<style>\n%s</style>\n", HEAD,
                  embedded_find(embedded_report, "report.css")->content.data);
    write_heading(out, dataset);
    for (size_t model = 0; model < report->count; model++)
        write_summary(out, &report->evaluations[model], dataset);
    buffer_add(out, str_of(TERMS));
    for (size_t t = 0; t < dataset->topic_count; t++)
        write_card(out, report, t);
    for (size_t t = 0; t < dataset->topic_count; t++)
        for (size_t model = 0; model < report->count; model++)
            if (report->evaluations[model].questions[t].metrics.count > 0)
                html_write_details(out, report, model, t);
    return buffer_check(out, err);
}
