/* A calibration file. Every fit that loads must find its own question and give probabilities. */
#include "fuzz.h"

#include "calibration/calibration.h"
#include "calibration/internal.h"

#include <math.h>

static void apply(const struct calibration *calibration, const struct fit *fit)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(json)
    json_t *state = json_pack("{ss si s{sf}}", "title", "It is 4 days late!", "lines", 120, "diff",
                              "share", -0.5);
    struct error err;
    struct fit_match match;
    float logits[MAX_OPTIONS] = {2, -1};
    double p[1 + MAX_VIEWS][MAX_OPTIONS], sum = 0;
    struct calibrated out = {p[0], {p[1], p[2]}};
    struct evidence evidence = {&fit->question, state};
    bool matched = calibration_match(calibration, &fit->question, &match, &arena, &err);

    assert(matched && match.fit == fit);
    for (size_t v = 0; v < calibration->model_count; v++) {
        size_t count = calibration->models[v].feature_count;
        float *features = arena_alloc(&arena, count, sizeof *features, &err);

        for (size_t i = 0; i < count; i++)
            features[i] = 3;
        evidence.views[v] = (struct view){
            .status = VIEW_PRESENT, .logits = logits, .features = features, .feature_count = count};
    }
    fit_apply(fit, &evidence, &out);
    for (size_t i = 0; i < fit->question.option_count; i++)
        sum += out.pooled[i];
    assert(fabs(sum - 1) < 1e-6);
}

static bool suits_its_own_models(const struct calibration *part)
{
    struct identity loaded[MAX_VIEWS];
    const char *wordings[MAX_VIEWS][2] = {{part->models[0].wording}, {part->models[1].wording}};

    for (size_t v = 0; v < MAX_VIEWS; v++) {
        loaded[v] = part->models[v];
        loaded[v].wordings = wordings[v];
    }
    return calibration_suits(part, loaded, part->model_count, &(struct error){0});
}

void fuzz(struct str input)
{
    struct error err = {0};
    CLEANUP(calibration) struct calibration *calibration = calibration_parse(input, "input", &err);

    if (!calibration)
        expect_explained(&err);
    for (struct calibration *part = calibration; part; part = calibration_next_part(part)) {
        assert(suits_its_own_models(part));
        for (size_t i = 0; i < part->fit_count; i++)
            apply(part, &part->fits[i]);
    }
}
