/* OpenAI's chat API: a request per question and order, for the likeliest first tokens. */
#include "api/jev.h"
#include "remote/prompt.h"
#include "remote/protocol.h"

#include <math.h>

/* An answer is off format if the options have less than this of the model's probability, */
static const double least_mass = 0.5;
/* or if an option that was not returned could have more than this of theirs. */
static const double most_unseen = 0.05;

struct post {
    size_t question;
    bool reversed;
    double weight; /* in its question's mean */
    size_t prompt_bytes, prompt_tokens;
    bool is_follow_up;
};

static bool plan(struct protocol_call *x, struct arena *arena, struct error *err)
{
    x->posts = arena_alloc(arena, 2 * x->count, sizeof *x->posts, err);
    for (size_t i = 0; x->posts && i < x->count; i++) {
        const struct question *q = &x->questions[i];
        int orders = q->type == QUESTION_CHOICE && x->phrasing->both_orders ? 2 : 1;

        if (q->option_count == 1)
            x->answers[i].probabilities[0] = 1;
        for (int order = 0; order < orders && q->option_count > 1; order++)
            x->posts[x->post_count++] = (struct post){i, order == 1, 1.0 / orders};
    }
    return x->posts;
}

/* Ollama cuts a prompt that does not fit to a fixed count of tokens, and does not say so: its
 * context size, one fewer, or a little over half. Behind a proxy it may not name itself, so a count
 * near a round size, or too low for the text, is doubted from any server. */
static bool may_be_cut(const struct protocol_call *x, const struct post *post)
{
    enum { FEWEST_TOKENS = 128, ROUND_SIZE = 256, MOST_BYTES_PER_TOKEN = 6 };
    size_t tokens = post->prompt_tokens;

    return tokens >= FEWEST_TOKENS &&
           (x->server == SERVER_OLLAMA || (tokens + 1) % ROUND_SIZE <= 4 ||
            post->prompt_bytes > MOST_BYTES_PER_TOKEN * tokens);
}

/* A doubted prompt is sent again, a little longer. It was cut if its count stays the same. */
static void plan_follow_up(struct protocol_call *x)
{
    size_t doubted = 0;

    for (size_t i = 0; i < x->post_count; i++)
        if (may_be_cut(x, &x->posts[i])) {
            x->posts[doubted] = x->posts[i];
            x->posts[doubted++].is_follow_up = true;
        }
    x->post_count = doubted;
}

static bool write_request(void *context, size_t index, struct buffer *body, struct error *err)
{
    static const char *const defaults[][2] = {
        {"max_tokens", "1"},
        {"temperature", "0"},
        {"chat_template_kwargs", "{\"enable_thinking\":false}"},
    };
    const struct protocol_call *x = context;
    struct post *post = &x->posts[index];
    size_t wording = x->call->wordings ? x->call->wordings[post->question] : 0;
    CLEANUP(buffer) struct buffer prompt = {0};

    if (!prompt_write(&prompt, x->phrasing->wordings.items[wording], x->state,
                      &x->questions[post->question], post->reversed, err))
        return false;
    post->prompt_bytes = prompt.length;
    if (post->is_follow_up)
        buffer_add(&prompt, STR(" 1 2 3 4"));
    buffer_add(body, STR("{\"messages\":[{\"role\":\"user\",\"content\":"));
    dumps_string(body, buffer_str(&prompt));
    buffer_printf(body, "}],\"logprobs\":true,\"top_logprobs\":%zu", x->phrasing->top_logprobs);
    if (x->phrasing->model) {
        buffer_add(body, STR(",\"model\":"));
        dumps_string(body, str_of(x->phrasing->model));
    }
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (!json_object_get(x->phrasing->extra_body, defaults[i][0]))
            buffer_printf(body, ",\"%s\":%s", defaults[i][0], defaults[i][1]);
    protocol_close_body(x, body);
    return buffer_check(&prompt, err);
}

/* choices[0].logprobs.content[0].top_logprobs */
static const json_t *first_tokens(const json_t *reply)
{
    const json_t *choice = json_array_get(json_object_get(reply, "choices"), 0);
    const json_t *content = json_object_get(json_object_get(choice, "logprobs"), "content");

    return json_object_get(json_array_get(content, 0), "top_logprobs");
}

struct tally {
    double options[LETTER_COUNT]; /* all the spellings of each */
    double mass;                  /* of the options */
    double unseen;                /* the most that a token which was not returned can have */
};

static bool tally_tokens(const json_t *tokens, const struct question *q, bool reversed,
                         struct tally *t)
{
    double total = 0, least = 1;

    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *entry = json_array_get(tokens, i),
                     *logprob = json_object_get(entry, "logprob");
        int option = prompt_option_of(q, reversed, json_str(json_object_get(entry, "token")));
        double p = json_is_null(logprob) ? 0 : exp(json_number_value(logprob)); /* null is -inf */

        if (!json_is_number(logprob) && !json_is_null(logprob))
            return false;
        total += p;
        least = fmin(least, p);
        if (option >= 0) {
            t->options[option] += p;
            t->mass += p;
        }
    }
    t->unseen = fmin(least, 1 - total);
    return total <= 1.02; /* servers compute in half precision */
}

static bool read_reply(void *context, size_t index, const json_t *reply, struct error *err)
{
    struct protocol_call *x = context;
    struct post *post = &x->posts[index];
    const struct question *q = &x->questions[post->question];
    struct remote_answer *answer = &x->answers[post->question];
    const json_t *tokens = first_tokens(reply);
    size_t prompt_tokens = protocol_note_reply(x, reply, "prompt_tokens");
    struct tally tally = {0};

    if (post->is_follow_up) {
        if (prompt_tokens == post->prompt_tokens)
            answer->reasons |= REASON_BIT(REASON_TRUNCATED);
        return true;
    }
    post->prompt_tokens = prompt_tokens;
    if (json_array_size(tokens) < 2)
        return fail(err, ERR_REMOTE, "the server did not return top_logprobs");
    if (!tally_tokens(tokens, q, post->reversed, &tally))
        return fail(err, ERR_REMOTE, "the server's top_logprobs are not log-probabilities");
    if (tally.mass == 0)
        return fail(err, ERR_REMOTE,
                    "none of the model's likeliest first tokens answers \"%.*s\"; if it thinks "
                    "first, turn that off in \"extra_body\"",
                    STR_BRIEF(q->id));
    for (size_t i = 0; i < q->option_count; i++) {
        answer->probabilities[i] += post->weight * (tally.options[i] / tally.mass);
        if (tally.mass < least_mass ||
            (tally.options[i] == 0 && tally.unseen > most_unseen * tally.mass))
            answer->reasons |= REASON_BIT(REASON_OFF_FORMAT);
    }
    return true;
}

const struct protocol protocol_openai = {
    .path = "/chat/completions",
    .version = 1,
    .max_options = LETTER_COUNT,
    .plan = plan,
    .write = write_request,
    .read = read_reply,
    .plan_follow_up = plan_follow_up,
};
