#include "store/decisions.h"

#include "api/jev.h"
#include "store/label_row.h"

#include <inttypes.h>
#include <openssl/rand.h>
#include <stdio.h>

static const double DAY = 86400;

/* After this long a text's label is asked for afresh, in case it was wrong or has become so. An
 * audit asks sooner, and so does any answer after its question has fallen back. */
static const double LABEL_STANDS_DAYS = 30, AUDITED_LABEL_STANDS_DAYS = 1;

/* Of decisions that need review, so that a blind item need not be an audit. */
static const double BLIND_SHARE = 0.25;

static struct str keep(struct arena *arena, struct str text, struct error *err)
{
    return (struct str){arena_str(arena, text, err), text.length};
}

static struct str keep_json(struct arena *arena, const json_t *value, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    dumps_value(&text, value);
    return buffer_check(&text, err) ? keep(arena, buffer_str(&text), err) : (struct str){0};
}

struct decision_batch *decision_batch_create(const struct request *request, const json_t *questions,
                                             const json_t *settings, struct error *err)
{
    CLEANUP(decision_batch) struct decision_batch *b = mem_alloc(1, sizeof *b, err);

    if (!b)
        return NULL;
    b->created_at = db_now();
    b->question_count = request->question_count;
    b->questions = arena_alloc(&b->arena, b->question_count, sizeof *b->questions, err);
    if (!b->questions ||
        (json_is_object(settings) && !(b->settings = keep_json(&b->arena, settings, err).data)))
        return NULL;
    for (size_t i = 0; i < b->question_count; i++) {
        const struct question *q = &request->questions[i];
        struct stored_question *out = &b->questions[i];

        out->name = keep(&b->arena, q->id, err);
        out->definition =
            keep_json(&b->arena, json_object_getn(questions, q->id.data, q->id.length), err);
        if (!out->name.data || !out->definition.data || !store_question_key(&out->key, q, err))
            return NULL;
    }
    return TAKE(b);
}

void decision_batch_destroy(struct decision_batch *batch)
{
    if (batch)
        arena_cleanup(&batch->arena);
    mem_free(batch);
}

static struct stored_decision *begin_decision(struct decision_batch *b, const json_t *state,
                                              struct error *err)
{
    struct stored_decision *d = arena_alloc(&b->arena, 1, sizeof *d, err);

    if (!d)
        return NULL;
    d->state = keep_json(&b->arena, state, err);
    return d->state.data && store_key_of(&d->state_key, &d->state, 1, err) ? d : NULL;
}

static struct stored_decision *append(struct decision_batch *b, struct stored_decision *d)
{
    *(b->last ? &b->last->next : &b->first) = d;
    b->count++;
    return b->last = d;
}

static struct str pack_probabilities(const struct answer *answer, struct arena *arena,
                                     struct error *err)
{
    size_t count = answer->question->option_count, order[MAX_OPTIONS];
    float *packed = arena_alloc(arena, count, sizeof *packed, err);

    store_option_order(answer->question, order);
    for (size_t i = 0; packed && i < count; i++)
        packed[i] = (float)answer->probabilities[order[i]];
    return (struct str){(const char *)packed, count * sizeof *packed};
}

static bool keep_answer(struct stored_answer *out, const struct answer *answer, struct arena *arena,
                        struct error *err)
{
    const struct question *q = answer->question;

    out->reasons = answer->reasons;
    out->confidence = answer_confidence(q->type, answer->probabilities, q->option_count);
    out->calibration = arena_str(arena, str_of(answer->calibration), err);
    out->option = keep(
        arena, q->options[answer_top_option(answer->probabilities, q->option_count)].name, err);
    out->probabilities = pack_probabilities(answer, arena, err);
    return out->calibration && out->option.data && out->probabilities.data;
}

/* What a teacher says in a doubtful answer's place is also its label. Held against that, it would
 * make the model that learns look always right, so that model's own answer is the one to keep. */
static struct answer learners_answer(struct answer answer, const struct opinion *teachers)
{
    if (teachers && answer.reasons)
        answer.probabilities = answer.opinions[0].probabilities;
    return answer;
}

static bool keep_taught(struct stored_answer *out, const struct question *q,
                        const struct opinion *teachers, struct arena *arena, struct error *err)
{
    size_t top = answer_top_option(teachers->probabilities, q->option_count);

    out->teacher = arena_str(arena, str_of(teachers->model), err);
    out->taught = keep(arena, q->options[top].name, err);
    return out->teacher && out->taught.data;
}

static const char *keep_shown(const struct answer *answer, struct arena *arena, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    answer_write(&text, answer);
    return buffer_check(&text, err) ? arena_str(arena, buffer_str(&text), err) : NULL;
}

static double unit(uint64_t bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

/* Blind items come newest first, whatever their answers, so that a queue that is never emptied
 * still gives a fair sample. The others rank as if they were one to two days old, the least sure
 * first. */
struct stored_decision *decision_batch_add(struct decision_batch *b, const json_t *state,
                                           const struct reply *reply,
                                           const struct audit_plan *plans, struct error *err)
{
    struct stored_decision *d = begin_decision(b, state, err);
    struct {
        uint64_t id[2], audit, blind;
    } draws;
    bool has_audit = false, has_review = false;

    if (!d || !(d->model = arena_str(&b->arena, str_of(reply->model), err)) ||
        !(d->fingerprint = arena_str(&b->arena, str_of(reply->fingerprint), err)) ||
        !(d->answers = arena_alloc(&b->arena, b->question_count, sizeof *d->answers, err)))
        return NULL;
    if (RAND_bytes((unsigned char *)&draws, sizeof draws) != 1)
        return fail(err, ERR_IO, "the system gave no random numbers");
    /* The time comes first, so that new rows are neighbours in an index. */
    snprintf(d->id.hex, sizeof d->id.hex, "%012" PRIx64 "%04" PRIx64 "%016" PRIx64,
             (uint64_t)(b->created_at * 1000) & 0xffffffffffff, draws.id[0] & 0xffff, draws.id[1]);

    for (size_t i = 0; i < b->question_count; i++) {
        d->answers[i].plan = plans[i];
        d->answers[i].is_audited = unit(draws.audit) < plans[i].rate;
        has_audit |= d->answers[i].is_audited;
        has_review |= reply->answers[i].reasons != 0;
    }

    bool is_like_audit = !has_audit && has_review && unit(draws.blind) < BLIND_SHARE;
    for (size_t i = 0; i < b->question_count; i++) {
        struct stored_answer *a = &d->answers[i];
        struct answer own = learners_answer(reply->answers[i], plans[i].teachers);

        if (!keep_answer(a, &own, &b->arena, err) ||
            (plans[i].teachers &&
             !keep_taught(a, reply->answers[i].question, plans[i].teachers, &b->arena, err)))
            return NULL;
        a->is_queued = a->is_audited || a->reasons || is_like_audit;
        a->priority = b->created_at;
        if (a->is_queued && !has_audit && !is_like_audit) {
            a->priority -= DAY * (1 + a->confidence);
            if (!(a->shown = keep_shown(&reply->answers[i], &b->arena, err)))
                return NULL;
        }
    }
    return append(b, d);
}

struct stored_decision *decision_batch_add_text(struct decision_batch *b, const json_t *state,
                                                struct error *err)
{
    struct stored_decision *d = begin_decision(b, state, err);
    size_t count = 2 * b->question_count + 1;
    CLEANUP(mem) struct str *fields = d ? mem_alloc(count, sizeof *fields, err) : NULL;

    if (!fields)
        return NULL;
    for (size_t i = 0; i < b->question_count; i++) {
        fields[2 * i] = b->questions[i].name;
        fields[2 * i + 1] = str_of(b->questions[i].key.hex);
    }
    fields[count - 1] = str_of(d->state_key.hex);
    return store_key_of(&d->id, fields, count, err) ? append(b, d) : NULL;
}

/* A text that is already waiting stays one item. It turns blind if either is. */
static bool enqueue(struct db *db, const struct stored_decision *d, const struct stored_question *q,
                    const struct stored_answer *a, double now, struct error *err)
{
    double days = a->is_audited ? AUDITED_LABEL_STANDS_DAYS : LABEL_STANDS_DAYS;

    return db_run(
        db,
        "INSERT INTO queue (state_key, question, decision, answer, priority, leased_until)"
        " SELECT $1, $2, $3, NULLIF($4, ''), $5, 0 WHERE NOT EXISTS (SELECT 1 FROM labels"
        "  WHERE state_key = $1 AND question = $2 AND source IN ('person', 'model')"
        "  AND given_at > $6 AND given_at > COALESCE("
        "   (SELECT max(began_at) FROM fallbacks WHERE question = $2), 0))"
        " ON CONFLICT (state_key, question) DO UPDATE SET priority = excluded.priority,"
        "  answer = CASE WHEN excluded.answer IS NOT NULL THEN queue.answer END"
        " WHERE excluded.priority > queue.priority",
        DB_ARGS(db_text(d->state_key.hex), db_text(q->key.hex), db_text(d->id.hex),
                db_text(a->shown ? a->shown : ""), db_real(a->priority), db_real(now - days * DAY)),
        err);
}

/* Only if the text waits for a label: else it has one, which may be a person's. */
static bool take_teachers_label(struct db *db, const struct stored_decision *d,
                                const struct stored_question *q, const struct stored_answer *a,
                                struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows waiting;

    return db_query(db, "SELECT 1 FROM queue WHERE state_key = $1 AND question = $2",
                    DB_ARGS(db_text(d->state_key.hex), db_text(q->key.hex)), &waiting, &arena,
                    err) &&
           (waiting.count == 0 || store_put_label(db, d->id.hex, q->key.hex, a->taught,
                                                  (struct labeller){a->teacher, true}, err));
}

static bool write_answer(struct db *db, const struct stored_decision *d,
                         const struct stored_question *q, const struct stored_answer *a, double now,
                         struct error *err)
{
    return db_run(db,
                  "INSERT INTO answers (decision, name, question, state_key, created_at, audited,"
                  " audit_rate, model, version, calibration, answer, confidence, reasons,"
                  " probabilities)"
                  " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
                  DB_ARGS(db_text(d->id.hex), db_str(q->name), db_text(q->key.hex),
                          db_text(d->state_key.hex), db_real(now), db_integer(a->is_audited),
                          db_real(a->plan.rate), db_text(d->model), db_integer(a->plan.version),
                          db_text(a->calibration), db_str(a->option), db_real(a->confidence),
                          db_integer(a->reasons), db_blob(a->probabilities)),
                  err) &&
           (!a->is_queued || enqueue(db, d, q, a, now, err)) &&
           (!a->teacher || take_teachers_label(db, d, q, a, err));
}

static bool write_unanswered(struct db *db, const struct stored_decision *d,
                             const struct stored_question *q, struct error *err)
{
    return db_run(
        db,
        "INSERT INTO answers (decision, name, question, state_key, created_at, audited,"
        " audit_rate) SELECT id, $2, $3, state_key, created_at, $4, $4 FROM decisions"
        " WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM answers"
        "  WHERE decision = $1 AND question = $3 AND name = $2)",
        DB_ARGS(db_text(d->id.hex), db_str(q->name), db_text(q->key.hex), db_integer(d->is_random)),
        err);
}

static bool write_decision(struct db *db, const struct decision_batch *b,
                           const struct stored_decision *d, struct error *err)
{
    if (!db_run(db,
                "INSERT INTO decisions (id, created_at, state_key, state, settings, fingerprint)"
                " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO NOTHING",
                DB_ARGS(db_text(d->id.hex), db_real(b->created_at), db_text(d->state_key.hex),
                        db_str(d->state), db_text(b->settings), db_text(d->fingerprint)),
                err))
        return false;
    for (size_t i = 0; i < b->question_count; i++)
        if (d->answers ? !write_answer(db, d, &b->questions[i], &d->answers[i], b->created_at, err)
                       : !write_unanswered(db, d, &b->questions[i], err))
            return false;
    return true;
}

bool decision_batch_write(struct db *db, const struct decision_batch *b, struct error *err)
{
    for (const struct stored_question *q = b->questions; q < b->questions + b->question_count; q++)
        if (!db_run(db,
                    "INSERT INTO questions (key, name, definition, created_at)"
                    " VALUES ($1, $2, $3, $4) ON CONFLICT (key) DO NOTHING",
                    DB_ARGS(db_text(q->key.hex), db_str(q->name), db_str(q->definition),
                            db_real(b->created_at)),
                    err))
            return false;
    for (const struct stored_decision *d = b->first; d; d = d->next)
        if (!write_decision(db, b, d, err))
            return false;
    return true;
}

bool store_is_id(struct str text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!str_has(STR("0123456789abcdef"), text.data[i]))
            return false;
    return text.length == sizeof(struct store_key) - 1;
}
