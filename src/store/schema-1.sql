-- Times are seconds since 1970. $key is text that is compared by its bytes, and $serial a primary
-- key that counts up in the order of commits.

CREATE TABLE questions (
    key        $key PRIMARY KEY, -- store_question_key()
    name       TEXT NOT NULL,    -- the id that it was first asked under
    definition TEXT NOT NULL,    -- JSON, as it was first asked
    created_at DOUBLE PRECISION NOT NULL
);

CREATE TABLE decisions (
    id          $key PRIMARY KEY,
    created_at  DOUBLE PRECISION NOT NULL,
    state_key   $key NOT NULL, -- a digest of `state`
    state       TEXT NOT NULL, -- JSON
    settings    TEXT,          -- JSON: the request's x_umpire
    fingerprint TEXT
);
CREATE INDEX decisions_by_age ON decisions (created_at, id);
CREATE INDEX decisions_by_state ON decisions (state_key);

-- A text that came with its labels was never answered: its `model` to `novelty` are NULL.
CREATE TABLE answers (
    seq           $serial,
    decision      $key NOT NULL,
    name          TEXT NOT NULL, -- the question's id in this request
    question      $key NOT NULL,
    state_key     $key NOT NULL,
    created_at    DOUBLE PRECISION NOT NULL,
    audited       INTEGER NOT NULL, -- 1 if it was drawn for the random sample
    audit_rate    DOUBLE PRECISION NOT NULL, -- its chance of that
    model         TEXT,    -- the reply's
    version       BIGINT,  -- that answered; 0 for none
    calibration   TEXT,    -- as in the reply
    answer        TEXT,    -- the name of the likeliest option
    confidence    DOUBLE PRECISION,
    reasons       INTEGER, -- a mask of `enum reason`; 0 is `confident`
    probabilities BYTEA,   -- little-endian float32, with the options sorted by the bytes of their names
    novelty       DOUBLE PRECISION
);
CREATE UNIQUE INDEX answers_by_decision ON answers (decision, name);
CREATE INDEX answers_by_question ON answers (question, seq);
CREATE INDEX answers_audited ON answers (question, seq) WHERE audited = 1;

CREATE TABLE labels (
    decision  $key NOT NULL,
    question  $key NOT NULL,
    state_key $key NOT NULL,
    label     TEXT NOT NULL, -- an option's name: "0", "1"... for a score, "false" or "true" for a noul
    source    $key NOT NULL, -- 'person' or 'model'
    reviewer  TEXT NOT NULL,
    given_at  DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (decision, question)
);
CREATE INDEX labels_by_state ON labels (state_key, question, source, given_at);
CREATE INDEX labels_by_question ON labels (question, given_at);

-- Each answer with its own label, or else with the one that the same text was given last, a
-- person's before a model's. So a repeated text is reviewed once and counts every time.
CREATE VIEW labelled_answers AS
SELECT a.*, l.label, l.source, l.reviewer, l.given_at, l.decision AS labelled_decision
FROM answers a JOIN labels l ON l.question = a.question AND l.decision = COALESCE(
    (SELECT own.decision FROM labels own WHERE own.decision = a.decision AND own.question = a.question),
    (SELECT same.decision FROM labels same WHERE same.state_key = a.state_key AND same.question = a.question
     ORDER BY same.source DESC, same.given_at DESC LIMIT 1));

-- What waits for a label. The rows of one decision are one item.
CREATE TABLE queue (
    state_key    $key NOT NULL,
    question     $key NOT NULL,
    decision     $key NOT NULL, -- the first that asked
    answer       TEXT,          -- JSON to show; NULL if it is to be labelled blind
    priority     DOUBLE PRECISION NOT NULL, -- highest first
    leased_until DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (state_key, question)
);
CREATE INDEX queue_by_priority ON queue (priority);
CREATE INDEX queue_by_decision ON queue (decision);

-- Never updated.
CREATE TABLE versions (
    model      TEXT NOT NULL,
    question   $key NOT NULL,
    version    BIGINT NOT NULL, -- from 1
    created_at DOUBLE PRECISION NOT NULL,
    summary    TEXT NOT NULL,   -- JSON: what it was fitted on, and how it did
    content    BYTEA NOT NULL,
    PRIMARY KEY (model, question, version)
);

CREATE TABLE question_states (
    model      TEXT NOT NULL,
    question   $key NOT NULL,
    version    BIGINT NOT NULL,  -- in force; 0 for none
    alarm      INTEGER NOT NULL, -- 1 while the traffic looks unlike the version's rows
    fallback   INTEGER NOT NULL, -- 1 while the audits show that the target is missed
    detail     TEXT NOT NULL,    -- JSON
    changed_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (model, question)
);

-- Work that one replica does at a time.
CREATE TABLE leases (
    name       TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);
