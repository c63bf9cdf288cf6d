#include "family/int8_drift.h"

#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "family/model_run.h"

#include <math.h>
#include <xxhash.h>

#define TEXT(literal)                \
    {                                \
        literal, sizeof(literal) - 1 \
    }

/* Unlike the text that int8 is balanced on, and mostly open to more than one answer, since a model
 * that is in no doubt drifts least. */
static const char *const texts[DRIFT_TEXTS] = {
    "can i move my booking to sunday",
    "Not bad, I suppose, though the last one was sturdier.",
    "why does the heating come on at night",
    "The lamp arrived today. Lovely shade, wobbly base.",
    "Rain delayed the second half, and most of the crowd went home.",
    "You people never listen. Cancel the lot.",
    "need a copy of last year's statement for my landlord",
    "Could be the battery, could be the cable. Any ideas?",
    "Thanks for trying, but I have found another plumber.",
    "Bump the timeout to 30 s and drop the unused retry flag",
    "My doctor says to rest, so I may miss the first week of the course.",
    "is it too late to change the name on the ticket",
    "Well, that went about as well as anyone expected.",
    ("We waited forty minutes for a table we had reserved, but the lamb was the best I have had in "
     "years and the waiter took the wine off the bill without being asked."),
    ("After upgrading to 4.2 the sidebar no longer remembers its width. Steps: open two projects, "
     "drag the divider, restart. I am not sure whether this is intended; if so, a setting for it "
     "would be welcome."),
    ("Good morning. Further to our call, the tenants have agreed to the new rent from March, "
     "provided that the boiler is replaced and the damp in the back bedroom is seen to. They would "
     "also like to keep a cat. I said that I would put it to you, and that you would probably want "
     "a larger deposit. Let me know how you wish to proceed."),
};

static const struct question_option kinds[] = {
    {TEXT("request")}, {TEXT("complaint")}, {TEXT("opinion")}, {TEXT("problem")}};
static const struct question_option moods[] = {{TEXT("0"), {.text = TEXT("unhappy")}},
                                               {TEXT("1"), {.text = TEXT("neutral")}},
                                               {TEXT("2"), {.text = TEXT("pleased")}}};
static const struct question_option sides[] = {{TEXT("false")}, {TEXT("true")}};

static const struct question questions[QUESTION_TYPES] = {
    {TEXT("kind"), QUESTION_CHOICE, {.text = TEXT("Pick one.")}, kinds, COUNT_OF(kinds)},
    {TEXT("mood"), QUESTION_SCORE, {.text = TEXT("What mood?")}, moods, COUNT_OF(moods)},
    {TEXT("wrong"), QUESTION_NOUL, {.text = TEXT("Is something wrong?")}, sides, COUNT_OF(sides)},
};

/* A model with fixed outputs gives them in turn to a sample question, which has no id. */
static struct question question_for(const struct model *model, enum question_type type)
{
    struct question question = questions[type];

    if (model->traits.fixed_outputs > 0)
        question = (struct question){.option_count = model->traits.fixed_outputs};
    question.option_count = min_size(question.option_count, model->traits.max_options);
    return question;
}

static bool run_plan(const struct model *model, const struct plan *plan, struct arena *arena,
                     struct error *err)
{
    const struct sequence **pass = arena_alloc(arena, plan->sequence_count, sizeof *pass, err);
    size_t count = 0, tokens = 0;

    if (!pass)
        return false;
    for (const struct sequence *s = plan->sequences; s < plan->sequences + plan->sequence_count;
         s++) {
        if (!s->parent && tokens + s->length > model->limits.tokens) {
            model_run(model, pass, count);
            count = tokens = 0;
        }
        pass[count++] = s;
        tokens += s->length;
    }
    model_run(model, pass, count);
    return true;
}

static bool ask(const struct model *model, const char *text, const struct question *question,
                struct reading *out, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(tokens) struct tokens tokens = {0};
    CLEANUP(json) json_t *json = json_string(text);
    struct query query = {question, model->traits.default_readout, model->traits.default_wording};
    struct plan plan = {.queries = (const struct query *[]){&query}, .query_count = 1};

    if (!json)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!model->family->encode(model, &(struct content){json, str_of(text)}, SIZE_MAX, &tokens,
                               err) ||
        !model->family->room(model, &query, 1, &arena, err))
        return false;
    if (query.room == 0)
        return fail(err, ERR_MODEL,
                    "the model has no room for the short questions that measure int8's drift; use "
                    "another precision than auto");

    struct window window = {tokens.ids, min_size(tokens.count, query.room)};

    if (!model->family->plan(model, window, &plan, &arena, err) ||
        !run_plan(model, &plan, &arena, err))
        return false;
    model->family->read(model, &plan, 0, out);
    return true;
}

/* Sets the change of each option's lead, and of each feature. Fixed outputs may be compared with
 * each other or with 0, so each counts by itself, as one of two that drift apart. */
static bool compare(const struct model *model, const char *text, const struct question *question,
                    float *leads, float *features, struct error *err)
{
    size_t count = model->traits.feature_count, top = 0;
    CLEANUP(mem) float *exact_features = mem_alloc(count + 1, sizeof *exact_features, err);
    float exact[MAX_OPTIONS], rough[MAX_OPTIONS];

    if (!exact_features ||
        !ask(model, text, question, &(struct reading){exact, exact_features}, err) ||
        !ask(model->int8, text, question, &(struct reading){rough, features}, err))
        return false;
    for (size_t i = 0; i < count; i++)
        features[i] -= exact_features[i];
    for (size_t k = 0; k < question->option_count; k++)
        top = exact[k] > exact[top] ? k : top;
    for (size_t k = 0; k < question->option_count; k++)
        leads[k] = model->traits.fixed_outputs > 0
                       ? sqrtf(2) * (rough[k] - exact[k])
                       : (rough[top] - rough[k]) - (exact[top] - exact[k]);
    return isfinite(dot(leads, leads, question->option_count) + dot(features, features, count)) ||
           fail(err, ERR_MODEL,
                "%s computed a value that is not finite while int8's drift was measured; are its "
                "weights sound?",
                checkpoint_path(model->checkpoint));
}

static size_t features_at(const struct model *model, enum question_type type, size_t text)
{
    return ((size_t)type * DRIFT_TEXTS + text) * model->traits.feature_count;
}

static bool measure_type(struct int8_drift *drift, const struct model *model,
                         enum question_type type, struct error *err)
{
    struct question question = question_for(model, type);
    float leads[MAX_OPTIONS], squares[MAX_OPTIONS] = {0};
    unsigned counts[MAX_OPTIONS] = {0};

    for (size_t t = 0; t < DRIFT_TEXTS; t++) {
        if (!compare(model, texts[t], &question, leads,
                     drift->features + features_at(model, type, t), err))
            return false;
        for (size_t k = 0; k < question.option_count; k++) {
            squares[k] += leads[k] * leads[k];
            counts[k] += leads[k] != 0; /* the likeliest has no lead over itself */
        }
    }
    for (size_t k = 0; k < question.option_count; k++)
        if (counts[k] > 0)
            drift->lead[type] = fmaxf(drift->lead[type], sqrtf(squares[k] / (float)counts[k]));
    return true;
}

/* The name holds a hash of each type's first comparison, so whatever changes either model's
 * arithmetic or questions, such as other kernels or a new release, gives another file. */
static char *cache_path(struct int8_drift *scratch, const struct model *model,
                        const char *cache_dir, struct error *err)
{
    uint64_t key = XXH3_64bits(model->traits.variant, strlen(model->traits.variant));

    for (enum question_type type = QUESTION_CHOICE; type <= QUESTION_NOUL; type++) {
        struct question question = question_for(model, type);
        float leads[MAX_OPTIONS];

        if (!compare(model, texts[0], &question, leads, scratch->features, err))
            return NULL;
        key = XXH3_64bits_withSeed(leads, question.option_count * sizeof *leads, key);
        key = XXH3_64bits_withSeed(scratch->features, model->traits.feature_count * sizeof(float),
                                   key);
    }
    for (size_t t = 0; t < DRIFT_TEXTS; t++)
        key = XXH3_64bits_withSeed(texts[t], strlen(texts[t]), key);
    return mem_printf(err, "%s/%s-%016llx.drift", cache_dir, model->weights_digest.hex,
                      (unsigned long long)key);
}

/* A file holds the struct, and then its checksum. */
static bool read_cached(struct int8_drift *drift, size_t size, const char *path)
{
    CLEANUP(buffer) struct buffer file = {0};
    uint64_t checksum;

    if (!file_read(path, size + sizeof checksum, &file, &(struct error){0}) ||
        file.length != size + sizeof checksum)
        return false;
    checksum = XXH3_64bits(file.data, size);
    if (memcmp(file.data + size, &checksum, sizeof checksum) != 0)
        return false;
    memcpy(drift, file.data, size);
    return true;
}

static void write_cached(const struct int8_drift *drift, size_t size, const char *path)
{
    CLEANUP(buffer) struct buffer file = {0};
    uint64_t checksum = XXH3_64bits(drift, size);
    struct error problem;

    buffer_add(&file, (struct str){(const char *)drift, size});
    buffer_add(&file, (struct str){(const char *)&checksum, sizeof checksum});
    if (!buffer_check(&file, &problem) || !file_write(path, buffer_str(&file), &problem))
        log_warning("int8's drift is not kept, so the next start measures it again: %s",
                    problem.message);
}

struct int8_drift *int8_drift_measure(const struct model *model, const char *cache_dir,
                                      struct error *err)
{
    size_t floats = model->traits.feature_count * QUESTION_TYPES * DRIFT_TEXTS;
    size_t size = sizeof(struct int8_drift) + floats * sizeof(float);
    CLEANUP(mem) struct int8_drift *drift = mem_alloc(1, size, err);
    CLEANUP(mem) char *path = NULL;

    if (!drift || (cache_dir && !(path = cache_path(drift, model, cache_dir, err))))
        return NULL;
    if (path && read_cached(drift, size, path))
        return TAKE(drift);
    for (enum question_type type = QUESTION_CHOICE; type <= QUESTION_NOUL; type++)
        if (!measure_type(drift, model, type, err))
            return NULL;
    if (path)
        write_cached(drift, size, path);
    return TAKE(drift);
}

/* With C the second moments of the drift, that is C direction / sqrt(direction' C direction). */
void int8_drift_move(float *features, const struct model *model, enum question_type type,
                     const float *direction, double deviations)
{
    size_t count = model->traits.feature_count;
    const float *measured = model->int8_drift->features + features_at(model, type, 0);
    double along[DRIFT_TEXTS], squares = 0;

    for (size_t t = 0; t < DRIFT_TEXTS; t++) {
        along[t] = dot(measured + t * count, direction, count);
        squares += along[t] * along[t];
    }
    for (size_t t = 0; squares > 0 && t < DRIFT_TEXTS; t++) {
        float weight = (float)(deviations * along[t] / sqrt(squares * DRIFT_TEXTS));

        for (size_t i = 0; i < count; i++)
            features[i] += weight * measured[t * count + i];
    }
}
