#include "roster/profile.h"

#include "api/jev.h"
#include "base/buffer.h"
#include "hub/catalogue.h"

#include <math.h>
#include <stdio.h>

static struct threshold stricter(struct threshold a, struct threshold b,
                                 double (*pick)(double, double))
{
    if (a.set && b.set)
        return (struct threshold){true, pick(a.value, b.value)};
    return a.set ? a : b;
}

struct thresholds thresholds_strictest(struct thresholds a, struct thresholds b)
{
    return (struct thresholds){stricter(a.min_confidence, b.min_confidence, fmax),
                               stricter(a.yes_above, b.yes_above, fmax),
                               stricter(a.no_below, b.no_below, fmin)};
}

bool profile_is_one_model(const struct profile *profile)
{
    for (size_t type = 0; type < QUESTION_TYPES; type++)
        if (profile->by_type[type])
            return false;
    return profile->member_count == 1;
}

bool profile_has_calibrations(const struct profile *profile)
{
    for (size_t type = 0; type < QUESTION_TYPES; type++)
        if (profile->by_type[type] && profile->by_type[type]->calibrations)
            return true;
    return profile->calibrations != NULL;
}

static bool is_own(const struct profile *profile, const struct profile_calibration *link)
{
    return link->scope < MAX_VIEWS &&
           link->calibration == profile->members[link->scope]->own_calibration;
}

static bool attach(struct profile *profile, const struct calibration *calibration, size_t scope,
                   struct arena *arena, struct error *err)
{
    for (const struct profile_calibration *old = profile->calibrations; old; old = old->next) {
        if (old->scope != scope || is_own(profile, old))
            continue;
        if (strcmp(calibration_id(old->calibration), calibration_id(calibration)) == 0)
            return true;
        if (!calibrations_disjoint(old->calibration, calibration, err))
            return false;
    }

    struct profile_calibration link = {calibration, scope, profile->calibrations};
    const struct profile_calibration *first = arena_copy(arena, &link, 1, sizeof link, err);

    if (first)
        profile->calibrations = first;
    return first != NULL;
}

bool profile_add_own_calibrations(struct profile *profile, struct arena *arena, struct error *err)
{
    for (size_t v = 0; v < profile->member_count; v++)
        if (profile->members[v]->own_calibration &&
            !attach(profile, profile->members[v]->own_calibration, v, arena, err))
            return false;
    return true;
}

bool profile_of(struct profile *out, const struct member *member, struct arena *arena,
                struct error *err)
{
    *out = (struct profile){.served = {member->name, member->description, member->release_date},
                            .members = {member},
                            .member_count = 1};
    return profile_add_own_calibrations(out, arena, err);
}

bool profile_pair(struct profile *out, const struct profile *a, const struct profile *b,
                  struct arena *arena, struct error *err)
{
    const struct profile *halves[MAX_VIEWS] = {a, b};
    size_t size = strlen(a->served.name) + strlen(b->served.name) + sizeof "+";
    char *name = arena_alloc(arena, size, 1, err);

    if (!name)
        return false;
    snprintf(name, size, "%s+%s", a->served.name, b->served.name);
    *out = (struct profile){
        .served.name = name,
        .weight = EVEN_WEIGHT,
        .members = {a->members[0], b->members[0]},
        .member_count = MAX_VIEWS,
        .policy.thresholds = thresholds_strictest(a->policy.thresholds, b->policy.thresholds),
        .policy.sorts_options = a->policy.sorts_options || b->policy.sorts_options,
        .policy.long_state = a->policy.long_state ? a->policy.long_state : b->policy.long_state,
        .policy.text_format = a->policy.text_format ? a->policy.text_format : b->policy.text_format,
        .policy.allowed_reasons = a->policy.allowed_reasons & b->policy.allowed_reasons,
        .policy.refused_reasons = a->policy.refused_reasons | b->policy.refused_reasons,
    };
    if (!profile_add_own_calibrations(out, arena, err))
        return false;
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        if (halves[v]->member_count == 1 && !profile_is_one_model(halves[v]))
            return fail(err, ERR_REQUEST, "%s: %s has several models; name one of them", name,
                        halves[v]->served.name);
        if (halves[v]->member_count > 1)
            return fail(err, ERR_REQUEST, "%s: %s is a pair already (%s and %s); name one of them",
                        name, halves[v]->served.name, halves[v]->members[0]->name,
                        halves[v]->members[1]->name);
        for (const struct profile_calibration *own = halves[v]->calibrations; own; own = own->next)
            if (!is_own(halves[v], own) && !attach(out, own->calibration, v, arena, err))
                return false;
    }
    return true;
}

bool profile_suits(const struct profile *profile, const struct calibration *calibration,
                   struct error *err)
{
    struct identity models[MAX_VIEWS];

    for (size_t v = 0; v < profile->member_count; v++)
        models[v] = profile->members[v]->identity;
    return calibration_suits(calibration, models, profile->member_count, err);
}

static bool add_to_own_models(struct profile *profile, const struct calibration *calibration,
                              bool *taken, struct arena *arena, struct error *err)
{
    struct error unsuited;

    if (profile->member_count > 1 && profile_suits(profile, calibration, &unsuited)) {
        *taken = true;
        return attach(profile, calibration, SCOPE_PAIR, arena, err);
    }
    for (size_t v = 0; v < profile->member_count; v++) {
        if (!calibration_suits(calibration, &profile->members[v]->identity, 1, &unsuited))
            continue;
        *taken = true;
        if (!attach(profile, calibration, v, arena, err))
            return false;
    }
    return true;
}

bool profile_add_calibration(struct profile *profile, const struct calibration *calibration,
                             bool *taken, struct arena *arena, struct error *err)
{
    for (size_t type = 0; type < QUESTION_TYPES; type++)
        if (profile->by_type[type] &&
            !add_to_own_models(profile->by_type[type], calibration, taken, arena, err))
            return false;
    return add_to_own_models(profile, calibration, taken, arena, err);
}

const struct profile *profile_by_type(const struct profile *profile,
                                      const struct question *question)
{
    const struct profile *typed = profile->by_type[question->type];

    for (size_t i = 0; typed && i < json_array_size(typed->ids); i++)
        if (str_equal(json_str(json_array_get(typed->ids, i)), question->id))
            return typed;
    return typed && !typed->ids ? typed : NULL;
}

bool profile_measured_question(struct thresholds *out, const struct profile *profile, size_t scope,
                               const struct question *question)
{
    const json_t *listed = json_object_getn(profile->measured_questions[scope], question->id.data,
                                            question->id.length);

    if (!listed || question->type != QUESTION_NOUL || question->options[NOUL_NO].description.json ||
        question->options[NOUL_YES].description.json ||
        !str_equal(json_str(json_object_get(listed, "instructions")), question->instructions.text))
        return false;

    struct error unused; /* a test holds the catalogue to its schema */
    struct fields f = fields_of(listed, "", ERR_MODEL, &unused);

    *out = thresholds_read(&f);
    return true;
}

const struct profile *profile_for_fitting(const struct profile *profile, enum question_type type)
{
    const struct profile *typed = profile->by_type[type];

    return typed && !typed->shortlist && !typed->ids ? typed : profile;
}

const struct profile *profile_with_version(const struct profile *profile, enum question_type type,
                                           const struct calibration *learnt,
                                           const struct member *tuned, struct arena *arena,
                                           struct error *err)
{
    const struct profile *fitted = profile_for_fitting(profile, type);
    struct error unsuited;
    bool suits_first = calibration_suits(learnt, &fitted->members[0]->identity, 1, &unsuited);

    if (!suits_first && !profile_suits(fitted, learnt, &unsuited))
        return profile;

    struct profile *out = arena_copy(arena, fitted, 1, sizeof *out, err);
    if (!out)
        return NULL;
    memset(out->by_type, 0, sizeof out->by_type);
    out->calibrations = NULL;
    if (tuned) {
        out->members[0] = tuned;
        learnt = tuned->own_calibration;
    }
    snprintf(out->fingerprint, sizeof out->fingerprint, "%.16s", calibration_id(learnt));
    return attach(out, learnt, suits_first ? 0 : SCOPE_PAIR, arena, err) ? out : NULL;
}

enum long_state profile_long_state(const struct profile *profile,
                                   const struct roster_options *given,
                                   const struct roster_options *file)
{
    if (given->long_state)
        return given->long_state;
    return profile->policy.long_state ? profile->policy.long_state : file->long_state;
}

/* `name` is a model's or a pair's. A threshold holds only for the shortlist and weight that it
 * was measured with. */
static bool read_measured(struct measured *out, const char *name, size_t shortlist, double weight,
                          struct error *err)
{
    const struct catalogue *catalogue = catalogue_get(err);

    for (size_t type = 0; catalogue && type < QUESTION_TYPES; type++) {
        const json_t *listed =
            json_object_get(json_object_get(catalogue->root, "thresholds"), name);
        struct fields f =
            fields_of(json_object_get(listed, question_type_names[type]), name, ERR_MODEL, err);

        if (field_size_or(&f, "shortlist", 0, MAX_OPTIONS, 0) == shortlist &&
            field_number_or(&f, "weight", 0, 1, EVEN_WEIGHT) == weight) {
            double least = field_number_or(&f, "min_confidence_from_10_options", 0, 1, 0);

            out[type].usual = out[type].many_options = thresholds_read(&f);
            if (least > 0)
                out[type].many_options.min_confidence = (struct threshold){true, least};
        }
        if (!f.ok)
            return false;
    }
    return catalogue != NULL;
}

static bool find_measured(struct profile *profile, struct error *err)
{
    const char *names[MAX_VIEWS] = {0};
    const struct catalogue *catalogue = catalogue_get(err);
    char pair[128];

    if (!catalogue)
        return false;

    const json_t *by_models = json_object_get(catalogue->root, "question_thresholds");
    for (size_t v = 0; v < profile->member_count; v++)
        if ((names[v] = profile->members[v]->measured_as) &&
            !read_measured(profile->measured[v], names[v], 0, EVEN_WEIGHT, err))
            return false;
    for (size_t v = 0; v < MAX_VIEWS; v++)
        profile->measured_questions[v] = names[v] ? json_object_get(by_models, names[v]) : NULL;
    if (!names[0] || !names[1])
        return true;
    snprintf(pair, sizeof pair, "%s+%s", names[0], names[1]);
    if (profile->weight == EVEN_WEIGHT)
        profile->measured_questions[SCOPE_PAIR] = json_object_get(by_models, pair);
    return read_measured(profile->measured[SCOPE_PAIR], pair, profile->shortlist, profile->weight,
                         err);
}

static void describe_member(struct buffer *out, const struct member *member)
{
    const struct identity *id = &member->identity;

    buffer_printf(out, "%s %s\n%s %s %s %zu %zu\n%s\n", id->weights, id->files ? id->files : "",
                  id->family, id->wording, id->precision, id->default_readout, member->max_options,
                  id->variant);
    if (member->model && member->model->int8)
        buffer_add(out, STR("auto\n"));
    for (size_t type = 0; question_type_names[type]; type++)
        buffer_printf(
            out, "%a\n",
            json_number_value(json_object_get(member->temperatures, question_type_names[type])));
    if (member->languages)
        dumps_value(out, member->languages);
}

static void describe_thresholds(struct buffer *out, struct thresholds t)
{
    const struct threshold all[] = {t.min_confidence, t.yes_above, t.no_below};

    for (size_t i = 0; i < COUNT_OF(all); i++)
        buffer_printf(out, "%a\n", all[i].set ? all[i].value : -1);
}

bool profile_finish(struct profile *profile, const struct roster_options *given,
                    const struct roster_options *file, struct error *err)
{
    struct policy *policy = &profile->policy;
    CLEANUP(buffer) struct buffer text = {0};
    struct digest digest;

    if (profile->member_count > 1 && members_are_alike(profile->members[0], profile->members[1]))
        return fail(err, ERR_REQUEST, "%s: a model cannot check itself", profile->served.name);
    for (size_t v = 0; v < profile->member_count; v++)
        describe_member(&text, profile->members[v]);
    buffer_printf(&text, "%d %u %d %u %u\n", policy->mode, policy->unchecked_types,
                  profile_long_state(profile, given, file), policy->allowed_reasons,
                  policy->refused_reasons);
    buffer_printf(&text, "%d %d %zu %g\n",
                  given->text_format ? given->text_format : policy->text_format,
                  policy->sorts_options, profile->shortlist, profile->weight);
    for (size_t type = 0; type < QUESTION_TYPES; type++) {
        struct profile *typed = profile->by_type[type];

        if (typed && !profile_finish(typed, given, file, err))
            return false;
        buffer_printf(&text, "%s\n", typed ? typed->fingerprint : "");
    }
    if (!find_measured(profile, err))
        return false;
    for (size_t scope = 0; scope <= SCOPE_PAIR; scope++)
        for (size_t type = 0; type < QUESTION_TYPES; type++) {
            describe_thresholds(&text, profile->measured[scope][type].usual);
            describe_thresholds(&text, profile->measured[scope][type].many_options);
        }
    for (size_t scope = 0; scope <= SCOPE_PAIR; scope++)
        if (profile->measured_questions[scope])
            dumps_value(&text, profile->measured_questions[scope]);
    if (profile->ids)
        dumps_value(&text, profile->ids);
    describe_thresholds(&text, thresholds_strictest(policy->thresholds, given->thresholds));
    for (const struct profile_calibration *a = profile->calibrations; a; a = a->next)
        buffer_printf(&text, "%zu %s\n", a->scope, calibration_fingerprint(a->calibration));
    if (!buffer_check(&text, err))
        return false;

    struct sha256 hash = sha256_begin();
    sha256_add(&hash, text.data, text.length);
    if (!sha256_end(&hash, &digest, err))
        return false;
    memcpy(profile->fingerprint, digest.hex, sizeof profile->fingerprint - 1);
    return true;
}
