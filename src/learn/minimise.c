#include "learn/minimise.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "learn/lanes.h"

#include <math.h>

enum { HISTORY = 8, MAX_STEPS = 200, MAX_HALVINGS = 20 };

struct lbfgs {
    size_t size;
    float *gradient, *direction, *trial, *trial_gradient;
    float *moves, *changes;     /* [HISTORY, size]: of x, and of the gradient */
    double curvatures[HISTORY]; /* move . change */
    size_t remembered;          /* in all; the latest HISTORY are kept */
};

/* out = a + factor * b */
static void add_scaled(float *out, const float *a, double factor, const float *b, size_t size)
{
    for (size_t i = 0; i < size; i += LANES)
        *(lanes *)(out + i) = *(const lanes *)(a + i) + (float)factor * *(const lanes *)(b + i);
}

/* direction = H gradient, where H estimates the inverse Hessian. */
static void find_direction(struct lbfgs *s)
{
    size_t kept = min_size(s->remembered, HISTORY), n = s->size;
    double shares[HISTORY], scale = 1 / fmax(1, sqrt(dot(s->gradient, s->gradient, n)));
    float *d = s->direction;

    memcpy(d, s->gradient, n * sizeof *d);
    for (size_t age = 0; age < kept; age++) {
        size_t h = (s->remembered - 1 - age) % HISTORY;

        shares[age] = dot(s->moves + h * n, d, n) / s->curvatures[h];
        add_scaled(d, d, -shares[age], s->changes + h * n, n);
        if (age == 0)
            scale = s->curvatures[h] / dot(s->changes + h * n, s->changes + h * n, n);
    }
    for (size_t i = 0; i < n; i += LANES)
        *(lanes *)(d + i) *= (float)scale;
    for (size_t age = kept; age-- > 0;) {
        size_t h = (s->remembered - 1 - age) % HISTORY;

        add_scaled(d, d, shares[age] - dot(s->changes + h * n, d, n) / s->curvatures[h],
                   s->moves + h * n, n);
    }
}

static void move_to_trial(struct lbfgs *s, float *x)
{
    size_t h = s->remembered % HISTORY, n = s->size;

    add_scaled(s->moves + h * n, s->trial, -1, x, n);
    add_scaled(s->changes + h * n, s->trial_gradient, -1, s->gradient, n);
    s->curvatures[h] = dot(s->moves + h * n, s->changes + h * n, n);
    s->remembered = s->curvatures[h] > 1e-12 ? s->remembered + 1 : 0;
    memcpy(x, s->trial, n * sizeof *x);
    memcpy(s->gradient, s->trial_gradient, n * sizeof *x);
}

/* Halves a step along -direction until it lowers `value` enough. Gives false if none does. */
static bool step_down(const struct objective *f, struct lbfgs *s, const float *x, double slope,
                      double *value)
{
    for (int halvings = 0; halvings < MAX_HALVINGS; halvings++) {
        double length = ldexp(1, -halvings);

        add_scaled(s->trial, x, -length, s->direction, s->size);

        double reached = f->evaluate(f->context, s->trial, s->trial_gradient);
        if (reached <= *value - 1e-4 * length * slope) { /* false for a NaN */
            *value = reached;
            return true;
        }
    }
    return false;
}

bool minimise(const struct objective *objective, float *x, struct error *err)
{
    size_t n = objective->size;
    CLEANUP(mem) float *room = mem_alloc(n, (4 + 2 * HISTORY) * sizeof *room, err);

    if (!room)
        return false;

    struct lbfgs s = {.size = n,
                      .gradient = room,
                      .direction = room + n,
                      .trial = room + 2 * n,
                      .trial_gradient = room + 3 * n,
                      .moves = room + 4 * n,
                      .changes = room + (4 + HISTORY) * n};
    double value = objective->evaluate(objective->context, x, s.gradient);
    for (size_t steps = 0, slight = 0; steps < MAX_STEPS && slight < 2; steps++) {
        find_direction(&s);

        double slope = dot(s.gradient, s.direction, n);
        if (!(slope > 0) || !step_down(objective, &s, x, slope, &value))
            break;
        move_to_trial(&s, x);
        slight = slope < objective->tolerance ? slight + 1 : 0;
    }
    return true;
}
