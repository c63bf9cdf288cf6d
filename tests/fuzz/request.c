/* A request's body, single or batch. Whatever comes of it, the body sent back is JSON. */
#include "fuzz.h"

#include "api/batch_split.h"
#include "api/jev.h"

static void expect_json(const struct buffer *body)
{
    CLEANUP(json) json_t *parsed = json_loadb(body->data, body->length, JSON_ALLOW_NUL, NULL);

    assert(json_is_object(parsed));
}

static void refuse(const struct parsed *parsed, const struct error *err)
{
    CLEANUP(buffer) struct buffer body = {0};

    expect_explained(err);
    assert(err->kind == ERR_REQUEST || err->kind == ERR_TOO_LONG);
    if (err->kind == ERR_REQUEST) {
        fault_write(&body, &parsed->fault, 400, err);
        expect_json(&body);
    }
}

static void answer(const struct question *question)
{
    CLEANUP(buffer) struct buffer body = {0};
    double p[MAX_OPTIONS];
    struct answer only = {.question = question, .probabilities = p, .calibration = "none"};

    assert(question->option_count >= 1 && question->option_count <= MAX_OPTIONS);
    for (size_t i = 0; i < question->option_count; i++)
        p[i] = 1 / (double)question->option_count;
    reply_write(&body, &(struct reply){"model", "fingerprint", &only, 1});
    expect_json(&body);
}

void fuzz(struct str input)
{
    CLEANUP(parsed) struct parsed single = {0}, batch = {0};
    struct content state;
    struct error err = {0};

    if (!request_parse(&single, input, &err))
        refuse(&single, &err);
    else
        for (size_t i = 0; i < single.request.question_count; i++)
            answer(&single.request.questions[i]);
    if (!request_parse_batch(&batch, input, &err)) {
        refuse(&batch, &err);
        return;
    }
    for (size_t i = 0; i < batch.state_count; i++)
        if (!request_read_batch_state(&state, &batch, i, &err))
            refuse(&batch, &err);

    size_t split = batch_split(input, NULL);
    assert(split == 0 || split == batch.state_count);
}
