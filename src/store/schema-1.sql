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

-- A text that came with its labels was never answered: its `model` to `probabilities` are NULL.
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
    probabilities BYTEA    -- little-endian float32, with the options sorted by the bytes of their names
);
CREATE INDEX answers_by_decision ON answers (decision, question);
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
    question    $key NOT NULL,
    version     BIGINT NOT NULL, -- from 1
    replaced    BIGINT NOT NULL, -- what a rollback goes to: 0 if there was none, or it was stale
    created_at  DOUBLE PRECISION NOT NULL,
    max_error   DOUBLE PRECISION NOT NULL,
    summary     TEXT NOT NULL, -- JSON: what it was fitted on, and how it did
    calibration TEXT NOT NULL, -- the file. A tuned version has its base's, to know that model by
    files       $key NOT NULL, -- in version_files; '' unless it is tuned
    sample      TEXT NOT NULL, -- JSON: [answers.seq, option, 1 if confident], unseen, ascending
    PRIMARY KEY (question, version)
);

-- A tuned model's folder, in pieces that are quick to write.
CREATE TABLE version_files (
    files   $key NOT NULL,
    name    $key NOT NULL,
    piece   BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (files, name, piece)
);

CREATE TABLE question_states (
    question     $key PRIMARY KEY,
    version      BIGINT NOT NULL DEFAULT 0,           -- in force; 0 for none
    stale        INTEGER NOT NULL DEFAULT 0,          -- 1 from a fallback until the next version
    audits_since DOUBLE PRECISION NOT NULL DEFAULT 0, -- earlier audits say nothing of today
    alarm_at     DOUBLE PRECISION NOT NULL DEFAULT 0, -- when a replica last had a drift alarm
    tried_at     DOUBLE PRECISION NOT NULL DEFAULT 0, -- of the newest label in the last refit
    tried_labels BIGINT NOT NULL DEFAULT 0,           -- how many there were then
    tuned_labels BIGINT NOT NULL DEFAULT 0,           -- the same for the last tuning
    held_labels  BIGINT NOT NULL DEFAULT 0,           -- a rollback holds until there are so many
    refits       BIGINT NOT NULL DEFAULT 0,
    failures     BIGINT NOT NULL DEFAULT 0
);

-- Each time that the audits showed a version to miss its target.
CREATE TABLE fallbacks (
    question $key NOT NULL,
    began_at DOUBLE PRECISION NOT NULL,
    version  BIGINT NOT NULL,
    PRIMARY KEY (question, began_at)
);

-- Counts that outlive the decisions.
CREATE TABLE periods (
    question  $key NOT NULL,
    hour      BIGINT NOT NULL, -- since 1970
    version   BIGINT NOT NULL,
    decisions BIGINT NOT NULL DEFAULT 0,
    automated BIGINT NOT NULL DEFAULT 0,
    drift     DOUBLE PRECISION NOT NULL DEFAULT 0, -- the highest score
    PRIMARY KEY (question, hour, version)
);
CREATE TABLE periods_counted (seq BIGINT NOT NULL); -- the last of `answers` that they count
INSERT INTO periods_counted VALUES (0);
