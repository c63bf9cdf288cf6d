#include "store/label_row.h"

const char *const label_source_names[] = {"person", "model", NULL};

bool store_put_label(struct db *db, const char *id, const char *question_key, struct str option,
                     struct labeller labeller, struct error *err)
{
    return db_run(db,
                  "INSERT INTO labels (decision, question, state_key, label, source, reviewer,"
                  " given_at) SELECT id, $2, state_key, $3, $4, $5, $6 FROM decisions WHERE id = $1"
                  " ON CONFLICT (decision, question) DO UPDATE SET label = excluded.label,"
                  "  source = excluded.source, reviewer = excluded.reviewer,"
                  "  given_at = excluded.given_at"
                  " WHERE (labels.source = 'model' AND excluded.source = 'person')"
                  "  OR (labels.source = excluded.source AND labels.label <> excluded.label)",
                  DB_ARGS(db_text(id), db_text(question_key), db_str(option),
                          db_text(label_source_names[labeller.is_model]), db_text(labeller.name),
                          db_real(db_now())),
                  err) &&
           db_run(db,
                  "DELETE FROM queue WHERE question = $2"
                  " AND state_key = (SELECT state_key FROM decisions WHERE id = $1)",
                  DB_ARGS(db_text(id), db_text(question_key)), err);
}
