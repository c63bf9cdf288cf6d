#include "decide/windows.h"

#include "base/numbers.h"
#include "calibration/distribution.h"

#include <assert.h>
#include <math.h>

/* About a sentence, so that a phrase on an edge is whole in one of the windows. */
enum { OVERLAP = 32 };

struct windows windows_cover(size_t length, size_t room)
{
    if (length <= room)
        return (struct windows){.length = length, .count = 1};
    assert(room >= LEAST_WINDOW);

    size_t overlap = min_size(OVERLAP, room / 4);
    return (struct windows){0, length, divide_up(length - overlap, room - overlap), overlap};
}

/* The first place from `from` to `to`, in either direction, at which a character starts. Some
 * vocabularies have tokens that each straddle two characters; in a run of those it is `from`. */
static size_t nearest_edge(const struct tokenizer *tokenizer, struct window state, size_t from,
                           size_t to)
{
    for (size_t at = from;; at = from < to ? at + 1 : at - 1) {
        if (at == state.count || tokenizer_starts_character(tokenizer, state.ids[at]))
            return at;
        if (at == to)
            return from;
    }
}

struct windows windows_cut(const struct tokenizer *tokenizer, struct window state, size_t room,
                           bool keep_end)
{
    if (state.count <= room)
        return windows_cover(state.count, room);

    size_t first = keep_end ? nearest_edge(tokenizer, state, state.count - room, state.count) : 0;
    size_t end = keep_end ? state.count : nearest_edge(tokenizer, state, room, 0);
    return (struct windows){.first = first, .length = end - first, .count = 1};
}

/* Both edges stay within the stretch that two neighbours share, so no token is left out. */
struct window windows_at(const struct windows *windows, const struct tokenizer *tokenizer,
                         struct window state, size_t index)
{
    size_t stride = windows->length - windows->overlap;
    size_t first = windows->first + index * stride / windows->count;
    size_t end = windows->first + (index + 1) * stride / windows->count + windows->overlap;

    if (index > 0)
        first = nearest_edge(tokenizer, state, first, first + windows->overlap);
    if (index + 1 < windows->count)
        end = nearest_edge(tokenizer, state, end, end - windows->overlap);
    return (struct window){state.ids + first, end - first};
}

bool combiner_begin(struct combiner *combiner, const struct question *question, size_t windows,
                    size_t feature_count, float *logits, struct arena *arena, struct error *err)
{
    enum combine usual = question->type == QUESTION_NOUL ? COMBINE_ANY : COMBINE_MEAN;

    *combiner = (struct combiner){
        .question = question,
        .rule = question->combine == COMBINE_DEFAULT ? usual : question->combine,
        .windows = windows,
        .feature_count = feature_count,
        .logits = logits,
        .features = arena_alloc(arena, feature_count, sizeof *combiner->features, err),
        .p = arena_alloc(arena, question->option_count, sizeof *combiner->p, err),
    };
    return combiner->features && combiner->p;
}

/* On a scale, from no to yes or from low to high, `any` is the highest window and `all` the
 * lowest. */
static void keep_extreme(struct combiner *combiner, const double *p, const float *logits,
                         const float *features)
{
    size_t count = combiner->question->option_count;
    double height = answer_expected_level(p, count) * (combiner->rule == COMBINE_ALL ? -1 : 1);

    if (combiner->added > 0 && height <= combiner->best)
        return;
    combiner->best = height;
    memcpy(combiner->logits, logits, count * sizeof *logits);
    for (size_t i = 0; i < combiner->feature_count; i++)
        combiner->features[i] = features[i];
}

/* Each option takes its mean probability, or for `any` its highest and for `all` its lowest. */
static void merge(struct combiner *combiner, const double *p, const float *features)
{
    size_t count = combiner->question->option_count;

    for (size_t i = 0; i < count; i++) {
        if (combiner->added == 0 || combiner->rule == COMBINE_MEAN)
            combiner->p[i] += p[i] + LEAST_PROBABILITY;
        else
            combiner->p[i] = (combiner->rule == COMBINE_ANY ? fmax : fmin)(
                combiner->p[i], p[i] + LEAST_PROBABILITY);
    }
    for (size_t i = 0; i < combiner->feature_count; i++)
        combiner->features[i] += features[i] / (float)combiner->windows;
    if (combiner->added + 1 < combiner->windows)
        return;
    distribution_normalise(combiner->p, count);
    for (size_t i = 0; i < count; i++)
        combiner->logits[i] = distribution_logit(combiner->p[i]);
}

static bool takes_extreme(const struct combiner *combiner)
{
    return combiner->question->type != QUESTION_CHOICE && combiner->rule != COMBINE_MEAN;
}

bool combiner_can_jump(const struct combiner *combiner)
{
    return combiner->windows > 1 && takes_extreme(combiner) &&
           (combiner->feature_count > 0 || combiner->question->option_count > 2);
}

void combiner_add(struct combiner *combiner, const float *logits, const float *features)
{
    double p[MAX_OPTIONS];

    distribution_softmax(p, logits, combiner->question->option_count);
    if (takes_extreme(combiner) || combiner->windows == 1)
        keep_extreme(combiner, p, logits, features);
    else
        merge(combiner, p, features);
    combiner->added++;
}
