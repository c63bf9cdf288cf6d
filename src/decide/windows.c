#include "decide/windows.h"

#include "base/numbers.h"
#include "calibration/distribution.h"

#include <assert.h>
#include <math.h>

/* About a sentence, so that a phrase on an edge is whole in one of the windows. */
enum { OVERLAP = 32 };

struct layout layout_whole(size_t length, size_t room)
{
    if (length <= room)
        return (struct layout){.length = length, .count = 1};
    assert(room >= LEAST_WINDOW);

    size_t overlap = min_size(OVERLAP, room / 4);
    return (struct layout){0, length, divide_up(length - overlap, room - overlap), overlap};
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

struct layout layout_cut(const struct tokenizer *tokenizer, struct window state, size_t room,
                         bool keep_end)
{
    if (state.count <= room)
        return layout_whole(state.count, room);

    size_t first = keep_end ? nearest_edge(tokenizer, state, state.count - room, state.count) : 0;
    size_t end = keep_end ? state.count : nearest_edge(tokenizer, state, room, 0);
    return (struct layout){.first = first, .length = end - first, .count = 1};
}

/* Both edges stay within the stretch that two neighbours share, so no token is left out. */
struct window layout_window(const struct layout *layout, const struct tokenizer *tokenizer,
                            struct window state, size_t index)
{
    size_t stride = layout->length - layout->overlap;
    size_t first = layout->first + index * stride / layout->count;
    size_t end = layout->first + (index + 1) * stride / layout->count + layout->overlap;

    if (index > 0)
        first = nearest_edge(tokenizer, state, first, first + layout->overlap);
    if (index + 1 < layout->count)
        end = nearest_edge(tokenizer, state, end, end - layout->overlap);
    return (struct window){state.ids + first, end - first};
}

bool blend_begin(struct blend *blend, const struct question *question, size_t windows,
                 size_t feature_count, float *logits, struct arena *arena, struct error *err)
{
    enum combine usual = question->type == QUESTION_NOUL ? COMBINE_ANY : COMBINE_MEAN;

    *blend = (struct blend){
        .question = question,
        .rule = question->combine == COMBINE_DEFAULT ? usual : question->combine,
        .windows = windows,
        .feature_count = feature_count,
        .logits = logits,
        .features = arena_alloc(arena, feature_count, sizeof *blend->features, err),
        .p = arena_alloc(arena, question->option_count, sizeof *blend->p, err),
    };
    return blend->features && blend->p;
}

/* On a scale, from no to yes or from low to high, `any` is the highest window and `all` the
 * lowest. */
static void keep_extreme(struct blend *blend, const double *p, const float *logits,
                         const float *features)
{
    size_t count = blend->question->option_count;
    double height = answer_expected_level(p, count) * (blend->rule == COMBINE_ALL ? -1 : 1);

    if (blend->added > 0 && height <= blend->best)
        return;
    blend->best = height;
    memcpy(blend->logits, logits, count * sizeof *logits);
    for (size_t i = 0; i < blend->feature_count; i++)
        blend->features[i] = features[i];
}

/* Each option takes its mean probability, or for `any` its highest and for `all` its lowest. */
static void merge(struct blend *blend, const double *p, const float *features)
{
    size_t count = blend->question->option_count;

    for (size_t i = 0; i < count; i++) {
        if (blend->added == 0 || blend->rule == COMBINE_MEAN)
            blend->p[i] += p[i] + LEAST_PROBABILITY;
        else
            blend->p[i] =
                (blend->rule == COMBINE_ANY ? fmax : fmin)(blend->p[i], p[i] + LEAST_PROBABILITY);
    }
    for (size_t i = 0; i < blend->feature_count; i++)
        blend->features[i] += features[i] / (float)blend->windows;
    if (blend->added + 1 < blend->windows)
        return;
    distribution_normalise(blend->p, count);
    for (size_t i = 0; i < count; i++)
        blend->logits[i] = distribution_logit(blend->p[i]);
}

void blend_add(struct blend *blend, const float *logits, const float *features)
{
    bool on_scale = blend->question->type != QUESTION_CHOICE && blend->rule != COMBINE_MEAN;
    double p[MAX_OPTIONS];

    distribution_softmax(p, logits, blend->question->option_count);
    if (on_scale || blend->windows == 1)
        keep_extreme(blend, p, logits, features);
    else
        merge(blend, p, features);
    blend->added++;
}
