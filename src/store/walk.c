#include "store/walk.h"

#include <stdio.h>

bool walk_next(struct db *db, struct walk *walk, struct db_rows *rows, struct arena *arena,
               struct error *err)
{
    if (!db_query(db,
                  "SELECT d.id, d.created_at, COALESCE("
                  " (SELECT 1 FROM labels l WHERE l.decision = d.id LIMIT 1),"
                  " (SELECT max((SELECT 1 FROM labels l WHERE l.state_key = a.state_key"
                  "   AND l.question = a.question LIMIT 1))"
                  "  FROM answers a WHERE a.decision = d.id AND a.audited <> 0))"
                  " FROM decisions d WHERE (d.created_at, d.id) > ($1, $2) AND d.created_at < $3"
                  " ORDER BY d.created_at, d.id LIMIT 200",
                  DB_ARGS(db_real(walk->created_at), db_text(walk->id.hex), db_real(walk->before)),
                  rows, arena, err))
        return false;
    if (rows->count > 0) {
        const struct db_value *last = db_row(rows, rows->count - 1);

        walk->created_at = last[WALK_CREATED_AT].real;
        snprintf(walk->id.hex, sizeof walk->id.hex, "%s", last[WALK_ID].bytes.data);
    }
    return true;
}
