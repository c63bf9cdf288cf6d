/* Reads a rotation as transformers' modeling_rope_utils.py does, in its old spellings too. */
#include "net/decoder_config.h"

#include "base/numbers.h"

#include <math.h>

enum rope_type { PLAIN, LINEAR, LLAMA3, PROPORTIONAL, YARN, LONGROPE, SU };

static const char *const rope_types[] = {
    "default", "linear", "llama3", "proportional", "yarn", "longrope", "su", NULL,
};

/* What a config may leave out, where that is not a base of 10,000 and the whole head. */
static const struct {
    double base, share;
} usual[DECODER_ARCHITECTURES] = {
    [SMOLLM3] = {2e6},
    [GEMMA3] = {1e6},
    [LFM2] = {1e6},
    [LFM3] = {1e6},
    [GPT_OSS] = {1.5e5},
    [QWEN3_5] = {.share = 0.25},
    [PHI] = {.share = 0.5},
    [GPT_NEOX] = {.share = 0.25},
    [STABLELM] = {.share = 0.25},
};

static const json_t *rope_parameters(const struct decoder_config *c, struct fields *f,
                                     enum mixer kind)
{
    const json_t *all = field_object(f, "rope_parameters"), *old = field_object(f, "rope_scaling");
    const json_t *own =
        json_object_get(all, kind == MIXER_FULL_ATTENTION ? "full_attention" : "sliding_attention");

    if (old && (c->architecture != GEMMA3 || kind == MIXER_FULL_ATTENTION))
        return old;
    if (!all && (c->architecture == LFM3 || c->architecture == GPT_OSS))
        field_reject(f, "rope_parameters", "is missing");
    return own ? own : all;
}

static double outer_base(const struct decoder_config *c, struct fields *f, enum mixer kind)
{
    double base = usual[c->architecture].base;

    if (c->architecture == GEMMA3 && kind == MIXER_WINDOW_ATTENTION)
        return field_number_or(f, "rope_local_base_freq", 1, 1e12, 1e4);
    return field_number_or(f, c->architecture == GPT_NEOX ? "rotary_emb_base" : "rope_theta", 1,
                           1e12, base > 0 ? base : 1e4);
}

static double outer_share(const struct decoder_config *c, struct fields *f)
{
    double share = usual[c->architecture].share;

    return field_number_or(f, c->architecture == GPT_NEOX ? "rotary_pct" : "partial_rotary_factor",
                           0, 1, share > 0 ? share : 1);
}

/* The context that the model was first trained on. */
static double first_context(const struct decoder_config *c, struct fields *f, struct fields *rope)
{
    const char *key = "original_max_position_embeddings";
    double inner = field_number_or(rope, key, 2, 1e9, (double)c->context);

    return field_number_or(f, key, 2, 1e9, c->architecture == PHI3 ? 4096 : inner);
}

static void read_llama3(struct decoder_rotation *r, struct fields *rope, struct stretch s)
{
    s.factor = field_number(rope, "factor", 1, 1e6);
    s.few_turns = field_number(rope, "low_freq_factor", 0, 1e6);
    s.many_turns = field_number(rope, "high_freq_factor", s.few_turns + 1e-6, 1e7);
    decoder_rotation_llama3(r, s);
}

static void read_yarn(struct decoder_rotation *r, struct fields *rope, struct stretch s)
{
    double above = field_number_or(rope, "mscale", 0, 100, 0);
    double below = field_number_or(rope, "mscale_all_dim", 0, 100, 0);
    double gain = above > 0 && below > 0 ? decoder_rotation_yarn_gain(s.factor, above) /
                                               decoder_rotation_yarn_gain(s.factor, below)
                                         : decoder_rotation_yarn_gain(s.factor, 1);

    s.few_turns = field_number_or(rope, "beta_slow", 1e-6, 1e6, 1);
    s.many_turns = field_number_or(rope, "beta_fast", 1e-6, 1e6, 32);
    decoder_rotation_yarn(r, s, field_bool_or(rope, "truncate", true));
    r->gain = (float)field_number_or(rope, "attention_factor", 1e-3, 100, gain);
}

static void read_longrope(struct decoder_rotation *r, struct fields *rope, struct stretch s)
{
    const json_t *divisors = field_array(rope, "short_factor");
    double gain = s.factor > 1 ? sqrt(1 + log(s.factor) / log(s.context)) : 1;

    for (size_t i = 0; i < r->pairs; i++) {
        double divisor = json_number_value(json_array_get(divisors, i));

        if (json_array_size(divisors) == r->pairs && divisor >= 1e-3 && divisor <= 1e9)
            r->frequencies[i] /= (float)divisor;
        else
            field_reject(rope, "short_factor", "must list %zu positive numbers", r->pairs);
    }
    r->gain = (float)field_number_or(rope, "attention_factor", 1e-3, 100, gain);
}

static enum rope_type read_type(const struct decoder_config *c, struct fields *rope)
{
    int type = field_choice_or(rope, field_get(rope, "rope_type") ? "rope_type" : "type",
                               rope_types, PLAIN);

    /* Early Phi-3 configs have other names for it. */
    return type == SU || (type == YARN && c->architecture == PHI3) ? LONGROPE
                                                                   : (enum rope_type)type;
}

/* Gives the context within which the rotation holds. */
static size_t read_rotation(struct decoder_config *c, struct fields *f, enum mixer kind)
{
    const char *share_key = "partial_rotary_factor";
    struct decoder_rotation *r = &c->rotations[kind];
    struct fields rope =
        fields_of(rope_parameters(c, f, kind), "config.json's rotation", ERR_MODEL, f->err);

    if (!f->ok)
        return c->context;

    enum rope_type type = read_type(c, &rope);
    double base = field_number_or(&rope, "rope_theta", 1, 1e12, outer_base(c, f, kind));
    double share = field_number_or(&rope, share_key, 0, 1, outer_share(c, f));
    size_t turned = (size_t)(share * (double)c->head_size);
    size_t pairs =
        decoder_config_pairs(c, &rope, share_key, type == PROPORTIONAL ? c->head_size : turned);
    bool slowed = type == LINEAR || type == PROPORTIONAL;
    struct stretch s = {.context = first_context(c, f, &rope)};

    s.factor =
        field_number_or(&rope, "factor", 1, 1e6, slowed ? 1 : (double)c->context / s.context);
    *r = decoder_rotation_of(pairs, base, slowed ? s.factor : 1);
    for (size_t i = turned / 2; i < pairs; i++)
        r->frequencies[i] = 0;
    if (type == LLAMA3)
        read_llama3(r, &rope, s);
    else if (type == YARN)
        read_yarn(r, &rope, s);
    else if (type == LONGROPE)
        read_longrope(r, &rope, s);
    f->ok = f->ok && rope.ok;

    /* Beyond its first context, LongRoPE turns all of a text otherwise: no prefix can be shared. */
    return type == LONGROPE ? min_size(c->context, (size_t)s.context) : c->context;
}

void decoder_rotations_from_json(struct decoder_config *c, struct fields *f)
{
    if (c->architecture == GPT_J) {
        size_t turned = field_size_or(f, "rotary_dim", 2, DECODER_MAX_HEAD, 64);

        c->rotations[MIXER_FULL_ATTENTION] =
            decoder_rotation_of(decoder_config_pairs(c, f, "rotary_dim", turned), 1e4, 1);
    } else if (!c->has.learned_positions) {
        size_t full = read_rotation(c, f, MIXER_FULL_ATTENTION);

        c->context = min_size(full, read_rotation(c, f, MIXER_WINDOW_ATTENTION));
    }
}
