#include "text/pretokenizer.h"

#define PUNCTUATION "!-/:-@\\[-`{-~\\p{P}" /* with ASCII's symbols */

/* What becomes of a split's matches. */
enum behavior { REMOVED, ISOLATED, MERGED_WITH_PREVIOUS, MERGED_WITH_NEXT, CONTIGUOUS };

/* Which fragments gain an opening space. */
enum prefix { PREFIX_NEVER, PREFIX_FIRST, PREFIX_ALWAYS };

struct pretokenizer_step {
    enum { SPLIT, MARK_SPACES, SPELL_BYTES } kind;
    struct regex *pattern;
    enum behavior behavior;
    bool invert;
    int32_t space; /* the character that stands for one */
    enum prefix prefix;
};

struct pretokenizer {
    struct pretokenizer_step steps[MAX_STEPS];
    size_t count;
    bool spells_bytes;
};

/* Takes over the step's pattern. */
static bool add(struct pretokenizer *p, struct fields *f, struct pretokenizer_step step)
{
    if (p->count == MAX_STEPS)
        field_reject(f, "pretokenizers", "has too many steps");
    if (step.kind == SPLIT && !step.pattern)
        f->ok = false; /* whoever failed to make it said why */
    if (f->ok)
        p->steps[p->count++] = step;
    else
        regex_destroy(step.pattern);
    return f->ok;
}

static bool add_split(struct pretokenizer *p, struct fields *f, const char *pattern,
                      enum behavior behavior)
{
    struct regex *regex = f->ok ? regex_create(str_of(pattern), false, f->err) : NULL;

    return add(p, f, (struct pretokenizer_step){SPLIT, regex, behavior});
}

static enum behavior read_behavior(struct fields *f)
{
    static const char *const names[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};

    return (enum behavior)field_choice_or(f, "behavior", names, ISOLATED);
}

static void add_byte_level(struct pretokenizer *p, struct fields *f)
{
    if (p->spells_bytes)
        field_reject(f, "pretokenizers", "has more than one ByteLevel");
    p->spells_bytes = true;
    if (field_bool_or(f, "add_prefix_space", true))
        add(p, f, (struct pretokenizer_step){MARK_SPACES, .space = ' ', .prefix = PREFIX_ALWAYS});
    if (field_bool_or(f, "use_regex", true))
        add_split(p, f, GPT2_WORDS, ISOLATED);
    add(p, f, (struct pretokenizer_step){SPELL_BYTES});
}

static void add_metaspace(struct pretokenizer *p, struct fields *f)
{
    static const char *const schemes[] = {"never", "first", "always", NULL};
    struct str space = str_of(field_string(f, "replacement"));
    size_t end = 0;
    int32_t code = space.length > 0 ? utf8_next(space, &end) : 0;
    int prefix = field_bool_or(f, "add_prefix_space", true) ? PREFIX_ALWAYS : PREFIX_NEVER;

    if (end == 0 || end != space.length)
        field_reject(f, "replacement", "must be one character");
    prefix = field_choice_or(f, "prepend_scheme", schemes, prefix);
    add(p, f,
        (struct pretokenizer_step){MARK_SPACES, .space = code, .prefix = (enum prefix)prefix});
    if (field_bool_or(f, "split", true) && f->ok)
        add(p, f,
            (struct pretokenizer_step){SPLIT, regex_create(space, true, f->err), MERGED_WITH_NEXT});
}

static bool add_spec(struct pretokenizer *p, const json_t *spec, struct error *err)
{
    struct fields f = fields_of(spec, "pre_tokenizer", ERR_MODEL, err);
    struct str type = str_of(field_string(&f, "type"));

    if (str_is(type, "Sequence")) {
        const json_t *parts = field_array(&f, "pretokenizers");

        for (size_t i = 0; f.ok && i < json_array_size(parts); i++)
            f.ok = add_spec(p, json_array_get(parts, i), err);
    } else if (str_is(type, "ByteLevel")) {
        add_byte_level(p, &f);
    } else if (str_is(type, "Metaspace")) {
        add_metaspace(p, &f);
    } else if (str_is(type, "Split")) {
        struct pretokenizer_step step = {SPLIT, .behavior = read_behavior(&f)};

        step.invert = field_bool_or(&f, "invert", false);
        step.pattern = regex_read(&f);
        add(p, &f, step);
    } else if (str_is(type, "Digits")) {
        bool each = field_bool_or(&f, "individual_digits", false);

        add_split(p, &f, each ? "\\p{N}" : "\\p{N}+", ISOLATED);
    } else if (str_is(type, "Punctuation")) {
        add_split(p, &f, "[" PUNCTUATION "]", read_behavior(&f));
    } else if (str_is(type, "WhitespaceSplit")) {
        add_split(p, &f, "\\s+", REMOVED);
    } else if (str_is(type, "Whitespace")) {
        add_split(p, &f, "\\s+", REMOVED);
        add_split(p, &f, "[\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{200c}\\x{200d}]+", ISOLATED);
    } else if (str_is(type, "BertPreTokenizer")) {
        add_split(p, &f, "\\s+", REMOVED);
        add_split(p, &f, "[" PUNCTUATION "]", ISOLATED);
    } else {
        field_reject(&f, "type", "is \"%.*s\", which is not supported", STR_BRIEF(type));
    }
    return f.ok;
}

struct pretokenizer *pretokenizer_create(const json_t *spec, struct error *err)
{
    CLEANUP(pretokenizer) struct pretokenizer *p = mem_alloc(1, sizeof *p, err);

    return p && (!spec || add_spec(p, spec, err)) ? TAKE(p) : NULL;
}

void pretokenizer_destroy(struct pretokenizer *pretokenizer)
{
    for (size_t i = 0; pretokenizer && i < pretokenizer->count; i++)
        regex_destroy(pretokenizer->steps[i].pattern);
    mem_free(pretokenizer);
}

bool pretokenizer_spells_bytes(const struct pretokenizer *pretokenizer)
{
    return pretokenizer->spells_bytes;
}

/* Printable Latin-1 stands for itself; the other bytes take U+0100 onwards, in order. */
int32_t pretokenizer_byte_spelling(uint8_t byte)
{
    if (byte <= ' ')
        return 0x100 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121 + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

void pretokenizer_scratch_cleanup(struct pretokenizer_scratch *room)
{
    for (size_t i = 0; i < MAX_STEPS; i++)
        buffer_cleanup(&room->rewritten[i]);
    regex_scratch_cleanup(&room->searcher);
}

static void rewrite(const struct pretokenizer_step *step, struct fragment in, struct buffer *out)
{
    if (step->kind == SPELL_BYTES) {
        for (size_t i = 0; i < in.text.length; i++)
            utf8_add(out, pretokenizer_byte_spelling((uint8_t)in.text.data[i]));
        return;
    }

    bool prefixed = step->prefix == PREFIX_ALWAYS
                        ? in.opening != OPENS_NOTHING
                        : step->prefix == PREFIX_FIRST && in.opening == OPENS_TEXT;

    for (size_t at = 0; at < in.text.length; prefixed = false) {
        int32_t code = utf8_next(in.text, &at);

        if (prefixed && code != ' ' && code != step->space)
            utf8_add(out, step->space);
        utf8_add(out, code == ' ' ? step->space : code);
    }
}

static bool run_from(const struct pretokenizer *p, size_t index, struct pretokenizer_scratch *room,
                     struct fragment in, struct error *err);

/* Whether a stretch belongs to the same word as the one before it. */
static bool joins(enum behavior behavior, bool previous_matched, bool matched)
{
    return (behavior == MERGED_WITH_PREVIOUS && !previous_matched && matched) ||
           (behavior == MERGED_WITH_NEXT && previous_matched && !matched) ||
           (behavior == CONTIGUOUS && previous_matched == matched);
}

/* The text is a row of stretches, each a match or the gap before one. */
static bool split(const struct pretokenizer *p, size_t index, struct pretokenizer_scratch *room,
                  struct fragment in, struct error *err)
{
    const struct pretokenizer_step *step = &p->steps[index];
    struct regex_match match = {0};
    bool previous_matched = false;
    size_t word = 0;

    for (size_t at = 0, end; at < in.text.length; at = end) {
        if (at == match.end &&
            !regex_find(step->pattern, &room->searcher, in.text, at, &match, err))
            return false;
        end = at == match.start ? match.end : match.start;

        bool matched = (at == match.start) != step->invert;

        if (!joins(step->behavior, previous_matched, matched)) {
            if (!run_from(p, index + 1, room, fragment_between(in, word, at), err))
                return false;
            word = matched && step->behavior == REMOVED ? end : at;
        }
        previous_matched = matched;
    }
    return run_from(p, index + 1, room, fragment_between(in, word, in.text.length), err);
}

static bool run_from(const struct pretokenizer *p, size_t index, struct pretokenizer_scratch *room,
                     struct fragment in, struct error *err)
{
    if (in.text.length == 0)
        return true;
    if (index == p->count)
        return room->take_word(room->context, in.text, err);
    if (p->steps[index].kind == SPLIT)
        return split(p, index, room, in, err);

    struct buffer *out = &room->rewritten[index];

    buffer_clear(out);
    rewrite(&p->steps[index], in, out);
    return buffer_check(out, err) &&
           run_from(p, index + 1, room, (struct fragment){buffer_str(out), in.opening}, err);
}

bool pretokenizer_run(const struct pretokenizer *pretokenizer, struct pretokenizer_scratch *room,
                      struct fragment fragment, struct error *err)
{
    return run_from(pretokenizer, 0, room, fragment, err);
}
