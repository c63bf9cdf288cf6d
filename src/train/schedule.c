#include "train/schedule.h"

#include "base/numbers.h"

#include <math.h>

enum { FEWEST_EPOCHS = 4, MOST_EPOCHS = 8, ENOUGH_STEPS = 400, MANY_ROWS = 4000 };

static const double WARM_UP = 0.1;

static double usual_rate(size_t width)
{
    return width <= 512 ? 1e-4 : width < 1024 ? 3e-5 : 1.5e-5;
}

struct schedule schedule_choose(size_t rows, size_t width, size_t epochs, double rate)
{
    struct schedule s = {epochs, rows < MANY_ROWS ? 16 : 32,
                         .peak_rate = rate > 0 ? rate : usual_rate(width)};

    s.steps_per_epoch = divide_up(rows, s.rows_per_step);
    if (epochs == 0)
        s.epochs = max_size(FEWEST_EPOCHS,
                            min_size(MOST_EPOCHS, divide_up(ENOUGH_STEPS, s.steps_per_epoch)));
    return s;
}

double schedule_rate(const struct schedule *s, double position)
{
    double steps = (double)schedule_steps(s), rising = ceil(WARM_UP * steps);

    return s->peak_rate * fmin((position + 1) / rising, (steps - position) / (steps - rising + 1));
}

double schedule_advance(const struct schedule *s, double position, double step_seconds,
                        double seconds_left)
{
    double steps = (double)schedule_steps(s), affordable = fmax(seconds_left / step_seconds, 0);

    return affordable < 1 ? steps
                          : fmin(steps, position + fmax(1, (steps - position) / (affordable + 1)));
}

size_t schedule_checks_due(const struct schedule *s, double position)
{
    return (size_t)(position * CHECKS_IN_A_RUN / (double)schedule_steps(s));
}
