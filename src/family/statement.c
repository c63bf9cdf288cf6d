#include "family/statement.h"

#include "family/word_list.h"
#include "text/unicode.h"

#include <ctype.h>
#include <strings.h>

/* A subject and its verb are looked for among this many words. */
enum { MAX_WORDS = 24 };

static const char be_or_have[] = "am is are was were has have had ";
static const char do_or_modal[] = "do does did can could will would shall should may might must ";
static const char pronouns[] = "i you he she it we they there someone somebody something anyone "
                               "anybody anything everyone everybody everything nobody nothing ";
static const char demonstratives[] = "this that these those ";
static const char determiners[] = "a an the my your his her its our their any some all every each "
                                  "no another this that these those ";
static const char prepositions[] = PREPOSITIONS;
static const char adverbs[] = "not also already always ever just more most never only quite rather "
                              "really so still too very ";
static const char conjunctions[] = "and or but ";
static const char orders[] = "answer ask assess check choose decide detect determine evaluate flag "
                             "identify indicate judge mark reply respond return say select state "
                             "tell verify please yes true no false ";
static const char conditions[] = "if when whether ";

/* What questions about a text are usually about. Such a word ends a subject. */
static const char nouns[] =
    "account agent answer applicant article assistant author buyer call caller change claim client "
    "code comment commit complaint content conversation customer document email employee error "
    "input invoice issue item language letter mail message note order output passage patient "
    "payment person post problem product question reply report request response review reviewer "
    "sender sentence sentiment service speaker story student subject summary team text ticket "
    "title tone topic tweet user writer ";

/* The verbs that can be found after a subject, and given their -s. */
static const char verbs[] =
    "accept add address admit affect agree allow answer apologise apologize appear apply approve "
    "arrive ask attack attempt be become belong break bring call cancel cause change claim come "
    "compare complain comply concern confirm contain contradict count cover criticise criticize "
    "demand deny describe deserve disclose discuss do encourage exceed exist expect explain "
    "express fail feel find fit fix follow get give go happen have help identify imply include "
    "indicate insult intend introduce involve know lack lead leave like look make match mean meet "
    "mention need offer pay plan praise prefer promise promote propose provide qualify raise "
    "receive recommend refer refuse relate remove report request require resolve return reveal say "
    "seek seem send share show solve sound speak state suggest support take talk tell thank think "
    "threaten try understand use violate want warrant wish work write ";

struct sentence {
    struct str words[MAX_WORDS];
    size_t count;
    const char *end; /* of its text, before the closing punctuation */
};

static bool word_in(const struct sentence *s, size_t index, const char *list)
{
    return index < s->count && word_is_in(s->words[index], list);
}

static struct str without_end(struct str word, size_t bytes)
{
    return (struct str){word.data, word.length - bytes};
}

/* Whether it is a word of the list with an -s, as "asks", "wishes" and "replies" are. */
static bool is_in_with_s(struct str word, const char *list)
{
    char stem[32];

    if (!str_ends_with(word, STR("s")) || word.length > sizeof stem)
        return false;
    if (str_ends_with(word, STR("ies"))) {
        memcpy(stem, word.data, word.length - 3);
        stem[word.length - 3] = 'y';
        return word_is_in((struct str){stem, word.length - 2}, list);
    }
    return word_is_in(without_end(word, 1), list) ||
           (str_ends_with(word, STR("es")) && word_is_in(without_end(word, 2), list));
}

static bool is_noun(struct str word)
{
    return word_is_in(word, nouns) || is_in_with_s(word, nouns);
}

static bool is_adverb(struct str word)
{
    return word_is_in(word, adverbs) || (str_ends_with(word, STR("ly")) && !is_noun(word) &&
                                         !word_is_in(word, verbs) && word.length > 6);
}

static bool is_participle(struct str word)
{
    return word_is_in(word, "been ") ||
           (word.length > 4 && (str_ends_with(word, STR("ing")) || str_ends_with(word, STR("ed"))));
}

static bool opens_phrase(struct str word)
{
    return word_is_in(word, determiners) || word_is_in(word, prepositions) ||
           word_is_in(word, pronouns);
}

/* "Isn't it late?" has the answers of "Is it late?". Empty if the word is no auxiliary. */
static struct str auxiliary_of(struct str word)
{
    if (word_is_in(word, "can't can’t cannot "))
        return STR("can");
    if (word_is_in(word, "won't won’t "))
        return STR("will");
    if (str_ends_with(word, STR("n't")))
        word = without_end(word, strlen("n't"));
    else if (str_ends_with(word, STR("n’t")))
        word = without_end(word, strlen("n’t"));
    return word_is_in(word, be_or_have) || word_is_in(word, do_or_modal) ? word : STR("");
}

/* Where the subject that begins at word 1 ends, by the look of the words after it. */
static size_t end_of_phrase(const struct sentence *s)
{
    bool may_stand_alone = word_in(s, 1, demonstratives);
    size_t least = word_in(s, 1, determiners) && !may_stand_alone ? 3 : 2;

    for (size_t i = least; i < s->count; i++) {
        struct str word = s->words[i], before = s->words[i - 1];
        bool after_noun = i == least || is_noun(before);
        bool joins = word_is_in(word, "of ") || word_is_in(word, conjunctions);

        if (joins && after_noun && i + 2 < s->count) { /* "the tone of the reply" goes on */
            i += word_in(s, i + 1, determiners) ? 2 : 1;
            least = i + 1;
        } else if (joins || opens_phrase(word)) {
            return after_noun ? i : i - 1; /* "the buyer | happy with" */
        } else if (is_adverb(word) ||
                   (!word_in(s, i + 1, nouns) &&
                    (is_participle(word) || (is_noun(before) && !is_noun(word))))) {
            return i;
        }
    }
    return may_stand_alone && s->count == 4 && is_noun(s->words[3]) ? 2 : s->count - 1;
}

/* The first known verb that no other follows, as one does in "this report mention"; or 0. */
static size_t find_verb(const struct sentence *s)
{
    for (size_t i = 2; i < s->count && !word_in(s, i, "to "); i++) {
        bool after_determiner = word_in(s, i - 1, determiners);
        bool may_be_noun = word_in(s, i, nouns) && (after_determiner || word_in(s, i + 1, verbs));

        if (word_in(s, i, verbs) && !may_be_noun &&
            (!after_determiner || word_in(s, i - 1, demonstratives)))
            return i;
    }
    return 0;
}

static size_t end_of_subject(const struct sentence *s, struct str auxiliary)
{
    if (word_in(s, 1, pronouns))
        return word_in(s, 2, "else ") ? 3 : 2;

    size_t end = word_is_in(auxiliary, do_or_modal) ? find_verb(s) : 0;

    if (end == 0)
        return s->count == 2 ? 2 : end_of_phrase(s);
    while (end > 2 && is_adverb(s->words[end - 1]))
        end--;
    return end;
}

/* The words from `first` to the end of the sentence. */
static struct str rest_from(const struct sentence *s, size_t first)
{
    const char *start = first < s->count ? s->words[first].data : s->end;

    return (struct str){start, (size_t)(s->end - start)};
}

static void write_rest(struct buffer *out, const struct sentence *s, size_t first)
{
    const struct str *last = &s->words[s->count - 1];
    struct str rest = first < s->count ? rest_from(s, first)
                                       : (struct str){last->data + last->length,
                                                      (size_t)(s->end - last->data) - last->length};

    buffer_add(out, first < s->count ? STR(" ") : STR(""));
    buffer_add(out, rest);
}

static void write_lower(struct buffer *out, struct str word)
{
    buffer_add_char(out, ' ');
    for (size_t i = 0; i < word.length; i++)
        buffer_add_char(out, (char)tolower((unsigned char)word.data[i]));
}

static void write_with_s(struct buffer *out, struct str verb)
{
    bool ies = str_ends_with(verb, STR("y")) && !strchr("aeiou", verb.data[verb.length - 2]);
    bool es = strchr("hosx", verb.data[verb.length - 1]);

    if (word_is_in(verb, "have ")) {
        buffer_add(out, STR(" has"));
        return;
    }
    write_lower(out, without_end(verb, ies));
    buffer_add(out, ies ? STR("ies") : es ? STR("es") : STR("s"));
}

/* "does" can go only if one verb hangs on it. Where it stays, it is merely emphatic. */
static bool has_one_verb(const struct sentence *s, size_t verb)
{
    if (!word_in(s, verb, verbs) || str_ends_with(s->words[verb], STR(",")) ||
        word_in(s, verb + 1, conjunctions))
        return false;
    for (size_t i = verb + 1; i < s->count && !word_in(s, i, "to "); i++)
        if (word_in(s, i, conjunctions) && word_in(s, i + 1, verbs))
            return false;
    return true;
}

/* AUXILIARY SUBJECT REST becomes SUBJECT AUXILIARY REST. */
static void write_uninverted(struct buffer *out, const struct sentence *s, struct str auxiliary)
{
    size_t end = end_of_subject(s, auxiliary);
    struct str subject = rest_from(s, 1);

    subject.length = (size_t)(s->words[end - 1].data - subject.data) + s->words[end - 1].length;
    if (word_in(s, 1, "any anyone anybody anything ")) {
        buffer_add(out, STR("some"));
        subject = text_between(subject, strlen("any"), subject.length);
    }
    buffer_add(out, subject);
    if (word_is_in(auxiliary, "does ") && has_one_verb(s, end))
        write_with_s(out, s->words[end++]);
    else if (!word_is_in(auxiliary, "do ") || end == s->count || word_in(s, end, "not "))
        write_lower(out, auxiliary);
    if (word_in(s, 1, "there ") && word_in(s, end, "any anyone anybody anything ")) {
        buffer_add(out, STR(" some"));
        buffer_add(out, text_between(rest_from(s, end), strlen("any"), rest_from(s, end).length));
    } else {
        write_rest(out, s, end);
    }
}

/* The word after "Answer yes if" and the like, or 0. */
static size_t after_order(const struct sentence *s, bool *negated)
{
    for (size_t i = 0; i < 6 && i + 1 < s->count; i++) {
        struct str word = s->words[i];

        if (word_is_in(word, conditions) && (i > 0 || word_is_in(word, "whether ")))
            return word_in(s, i + 1, "or ") && word_in(s, i + 2, "not ") ? i + 3 : i + 1;
        if (word.length > 2 && strchr("\"'`", word.data[0]))
            word = text_between(word, 1, word.length - 1);
        if (!word_is_in(word, orders) &&
            (i == 0 || !word_is_in(word, "me us it this with only as ")))
            break;
        *negated = word_is_in(word, "no false ") || *negated;
    }
    return 0;
}

/* "Is urgent" and "has a deadline" have no subject, but "Is it urgent" and "Has a day passed?" do.
 */
static bool lacks_subject(const struct sentence *s, struct str auxiliary, bool asks)
{
    if (is_noun(s->words[0]) && (word_in(s, 1, prepositions) || word_in(s, 1, "of ")))
        return false; /* "requests for help" */
    if (auxiliary.length == 0)
        return is_in_with_s(s->words[0], verbs) && s->count > 1 && !word_in(s, 1, be_or_have) &&
               !word_in(s, 1, do_or_modal) && !word_in(s, 1, conjunctions);
    if (word_in(s, 1, pronouns) || word_in(s, 1, demonstratives))
        return false;
    if (s->count == 2 || word_in(s, 1, prepositions) || word_in(s, 1, adverbs) ||
        (s->count == 3 && word_in(s, 1, determiners)))
        return true;
    return !asks && !word_in(s, 1, "the ");
}

/* False if it is no question, order or fragment that the rules know. */
static bool write_rewritten(struct buffer *out, const struct sentence *s, bool asks,
                            struct str subject)
{
    bool negated = false;
    size_t clause = after_order(s, &negated);
    struct str auxiliary = s->count > 1 ? auxiliary_of(s->words[0]) : STR("");

    if (!asks && word_in(s, 0, "do don't don’t ") && !word_in(s, 1, pronouns) &&
        !word_in(s, 1, determiners))
        return false; /* an order */
    if (clause > 0 && clause < s->count) {
        buffer_add(out, negated ? STR("It is not true that ") : STR(""));
        buffer_add(out, rest_from(s, clause));
    } else if (s->count > 0 && lacks_subject(s, auxiliary, asks)) {
        buffer_add(out, subject);
        write_lower(out, s->words[0]);
        write_rest(out, s, 1);
    } else if (auxiliary.length > 0) {
        write_uninverted(out, s, auxiliary);
    } else {
        return false;
    }
    return true;
}

static void write_sentence(struct buffer *out, struct str text, struct str subject)
{
    struct str bare = text;
    struct sentence s = {0};
    size_t start = out->length;

    while (str_ends_with(bare, STR("?")) || str_ends_with(bare, STR(".")) ||
           str_ends_with(bare, STR("!")) || str_ends_with(bare, STR(" ")))
        bare.length--;

    bool asks = str_has(text_between(text, bare.length, text.length), '?');

    if (str_ends_with(bare, STR(" or not")))
        bare = without_end(bare, strlen(" or not") + str_ends_with(bare, STR(", or not")));
    s.end = bare.data + bare.length;
    for (size_t at = 0, end; at < bare.length && s.count < MAX_WORDS; at = skip_spaces(bare, end)) {
        for (end = at; end < bare.length && !isspace((unsigned char)bare.data[end]);)
            end++;
        s.words[s.count++] = text_between(bare, at, end);
    }
    if (write_rewritten(out, &s, asks, subject)) {
        buffer_add_char(out, '.');
    } else {
        buffer_add(out, text);
        if (isalnum((unsigned char)text.data[text.length - 1]))
            buffer_add_char(out, '.');
    }
    if (!out->failed)
        out->data[start] = (char)toupper((unsigned char)out->data[start]);
}

/* A stop ends a sentence only before a capital, which "e.g. a refund" does not have. */
static size_t end_of_sentence(struct str text, size_t at)
{
    for (; at + 2 < text.length; at++) {
        char c = text.data[at];

        if (isspace((unsigned char)text.data[at + 1]) &&
            (c == '?' || c == '!' ||
             (c == '.' && (isupper((unsigned char)text.data[at + 2]) ||
                           isspace((unsigned char)text.data[at + 2])))))
            return at + 1;
    }
    return text.length;
}

bool statement_is_one_sentence(struct str text)
{
    text.length = skip_spaces_back(text, text.length);
    return end_of_sentence(text, skip_spaces(text, 0)) == text.length;
}

/* The only sentence that asks, if it opens as a yes/no question does; else the whole text. */
static struct str only_question(struct str text)
{
    struct str question = text;
    size_t count = 0, first_word = 0;

    for (size_t at = skip_spaces(text, 0), end; at < text.length; at = skip_spaces(text, end)) {
        end = end_of_sentence(text, at);
        if (text.data[end - 1] == '?') {
            question = text_between(text, at, end);
            count++;
        }
    }
    while (first_word < question.length && !isspace((unsigned char)question.data[first_word]))
        first_word++;
    return count == 1 && auxiliary_of(text_between(question, 0, first_word)).length > 0 ? question
                                                                                        : text;
}

void statement_write(struct buffer *out, struct str text, struct str subject)
{
    text.length = skip_spaces_back(text, text.length);
    text = only_question(text);
    for (size_t at = skip_spaces(text, 0), end; at < text.length; at = skip_spaces(text, end)) {
        end = end_of_sentence(text, at);
        write_sentence(out, text_between(text, at, end), subject);
        buffer_add(out, end < text.length ? STR(" ") : STR(""));
    }
}
