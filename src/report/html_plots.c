#include "report/html.h"

#include <math.h>

/* A plot's frame, in the units of its view box. */
enum { LEFT = 62, TOP = 12, WIDTH = 340, HEIGHT = 210, CURVE_POINTS = 200 };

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
                  LEFT + WIDTH + 22, TOP + HEIGHT + 46, y_name, x_name);
    for (int step = 0; step <= 5; step++) {
        double share = step / 5.0;

        buffer_printf(out,
                      "<line x1=%d x2=%d y1=%.1f y2=%.1f />"
                      "<text x=%d y=%.1f text-anchor=end>%.0f%%</text>"
                      "<text x=%.1f y=%d text-anchor=middle>%d%%</text>",
                      LEFT, LEFT + WIDTH, y_of(share), y_of(share), LEFT - 6, y_of(share) + 4,
                      100 * share * top, x_of(share), TOP + HEIGHT + 20, 20 * step);
    }
    buffer_printf(out,
                  "<text x=%d y=%d text-anchor=middle>%s</text>"
                  "<text transform='translate(12 %d) rotate(-90)' text-anchor=middle>%s</text>",
                  LEFT + WIDTH / 2, TOP + HEIGHT + 40, x_name, TOP + HEIGHT / 2, y_name);
}

void html_write_reliability(struct buffer *out, const struct metrics *m)
{
    buffer_add(out, STR("<div><h3>Can its percentages be believed?</h3>"));
    open_plot(out, "how sure it was", "how often it was right", 1);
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
    buffer_add(
        out,
        STR("</svg><ul class=legend>"
            "<li><i class='dot a'></i>Answers that were about this sure. A larger dot has more."
            "<li><i class='range a'></i>Where the dot could lie with more rows."
            "<li><i class=dashes></i>As right as it says. Below this, it is too sure."
            "</ul></div>\n"));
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

void html_write_risk_coverage(struct buffer *out, const struct question_figures *figures)
{
    const struct metrics *m = &figures->metrics, *alone = figures->pair.alone;
    double risk = metrics_share(m->confident_wrong, m->confident);
    double highest =
        fmax(fmax(highest_risk(m), risk), fmax(highest_risk(&alone[0]), highest_risk(&alone[1])));
    double top = fmax(1, ceil(highest * 20)) / 20;

    buffer_add(out, STR("<div><h3>What would another threshold give?</h3>"));
    open_plot(out, "share answered on its own", "of those, wrong", top);
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (alone[v].count > 0)
            write_curve(out, &alone[v], "bc"[v], top);
    write_curve(out, m, 'a', top);
    if (m->confident > 0)
        buffer_printf(out, "<circle class=a cx=%.1f cy=%.1f r=5 />",
                      x_of(metrics_share(m->confident, m->count)), y_of(risk / top));
    buffer_add(out, STR("</svg><ul class=legend><li><i class='line a'></i>The surest answers "
                        "first. A lower threshold moves to the right."));
    if (m->confident > 0)
        buffer_add(out, STR("<li><i class='dot a'></i>Now. It is off the line if answers go to a "
                            "person for other reasons too."));
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (alone[v].count > 0) {
            buffer_printf(out, "<li><i class='line %c'></i>", "bc"[v]);
            html_element(out, "<span>", str_of(figures->pair.names[v]), " alone.</span>");
        }
    }
    buffer_add(out, STR("</ul></div>\n"));
}
