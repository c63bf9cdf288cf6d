#include "train/loss.h"

#include "api/answer.h"
#include "calibration/alike.h"

#include <math.h>

/* Keeps a logarithm finite. A float's logits can give far less. */
static const double TINY = 1e-300;

/* Each option's probability over the windows, before they are scaled to a sum of 1. */
struct combined_windows {
    double masses[MAX_OPTIONS], total;
    size_t sources[MAX_OPTIONS]; /* the window that gave each; unset for a mean */
};

static void window_softmax(double *p, struct mat logits, size_t window, double sharpness)
{
    const float *z = mat_row(logits, window);
    double top = z[0], sum = 0;

    for (size_t k = 1; k < logits.cols; k++)
        top = fmax(top, z[k]);
    for (size_t k = 0; k < logits.cols; k++)
        sum += p[k] = exp(sharpness * (z[k] - top)) + TINY;
    for (size_t k = 0; k < logits.cols; k++)
        p[k] /= sum;
}

static void combine(struct combined_windows *out, const struct question *question,
                    struct mat logits, double sharpness)
{
    enum combine rule = question_combine(question);
    double p[MAX_OPTIONS], best = 0, sign = rule == COMBINE_ALL ? -1 : 1;

    *out = (struct combined_windows){0};
    for (size_t w = 0; w < logits.rows; w++) {
        window_softmax(p, logits, w, sharpness);

        double height = sign * answer_expected_level(p, logits.cols);
        bool is_extreme = w == 0 || height > best;

        best = is_extreme ? height : best;
        for (size_t k = 0; k < logits.cols; k++) {
            if (rule == COMBINE_MEAN) {
                out->masses[k] += p[k];
            } else if (question->type != QUESTION_CHOICE
                           ? is_extreme
                           : w == 0 || sign * p[k] > sign * out->masses[k]) {
                out->masses[k] = p[k];
                out->sources[k] = w;
            }
        }
    }
    for (size_t k = 0; k < logits.cols; k++)
        out->total += out->masses[k];
}

double target_probability(struct target target, size_t option)
{
    return target.probabilities ? target.probabilities[option] : (double)(option == target.label);
}

static double cross_entropy(const struct combined_windows *c, struct target target, size_t options)
{
    double loss = 0;

    for (size_t k = 0; k < options; k++)
        loss -= target_probability(target, k) > 0
                    ? target_probability(target, k) * log(c->masses[k] / c->total)
                    : 0;
    return loss;
}

double loss_of(const struct question *question, struct target target, struct mat logits,
               double sharpness)
{
    struct combined_windows c;

    combine(&c, question, logits, sharpness);
    return cross_entropy(&c, target, logits.cols);
}

double loss_gradient(struct mat gradient, const struct question *question, struct target target,
                     struct mat logits, double weight)
{
    bool is_mean = question_combine(question) == COMBINE_MEAN;
    struct combined_windows c;
    double p[MAX_OPTIONS], by_log_p[MAX_OPTIONS];

    combine(&c, question, logits, 1);
    for (size_t w = 0; w < logits.rows; w++) {
        double sum = 0;

        window_softmax(p, logits, w, 1);
        for (size_t k = 0; k < logits.cols; k++)
            sum += by_log_p[k] =
                is_mean || c.sources[k] == w
                    ? p[k] / c.total - target_probability(target, k) * p[k] / c.masses[k]
                    : 0;
        for (size_t k = 0; k < logits.cols; k++)
            mat_row(gradient, w)[k] = (float)(weight * (by_log_p[k] - p[k] * sum));
    }
    return cross_entropy(&c, target, logits.cols);
}
