"""`umpire learn`, and the versions that it makes."""

import fcntl
import subprocess

import pytest
from support.checkpoints.embed import tiny_embed, write_embed
from support.daemon import serve
from support.labelled import FILLER, only
from support.learning import ROWS, STATES, TRUTH, Desk, desk_at, is_confident, learn, versions
from support.program import UMPIRE, run

TRUSTING = ("--min-confidence", 0)
NEXT_DESK = {"billing": "tech_help", "tech_help": "shipping", "shipping": "billing"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "store.db"


def calibration(desk):
    return desk.ask(STATES[-1:])[0]["x_umpire"]["calibration"]


def test_a_version_reaches_every_replica_and_can_be_rolled_back(store):
    where = store.location
    with desk_at(where, "--audit-rate", 0) as desk, desk_at(where, *TRUSTING) as other:
        assert "no labels yet" in learn(where)
        assert all(map(is_confident, other.ask(STATES[:120])))
        assert (desk.quality()["state"], desk.review()) == ("collecting", 120)
        assert "has version 1" in learn(where)
        other.wait_for("version", 1)
        assert "no new labels" in learn(where)

        quality = desk.quality()
        assert (quality["state"], quality["audit_rate"]) == ("serving", 0)
        assert quality["labels"] == {"all": 120, "random": 120}
        answers = desk.ask(STATES[120:220])
        confident = [(a, s) for a, s in zip(answers, STATES[120:], strict=False) if is_confident(a)]
        assert len(confident) > 60
        assert sum(a["choice"] != TRUTH[s] for a, s in confident) <= 0.1 * len(confident)
        assert desk.review() == 100 - len(confident)

        history = desk.quality()["history"]
        for version, count, automated in [(None, 120, 120), (1, 100, len(confident))]:
            own = [period for period in history if period["version"] == version]
            assert sum(period["decisions"] for period in own) == count
            assert round(sum(p["decisions"] * p["automated"] for p in own)) == automated

        first = calibration(other)
        desk.teach(STATES[220:260])
        assert "has version 2" in learn(where)
        other.wait_for("version", 2)
        assert calibration(other) != first

        assert "back at version 1" in run("store", "rollback", "--store", where).stdout
        other.wait_for("version", 1)
        assert calibration(other) == first
        desk.teach(STATES[260:265])
        assert "was rolled back" in learn(where)
        assert [v["in_force"] for v in versions(where)] == [True, False]
        assert "has version 3" in learn(where, "--force")
        assert "version 2" in run("store", "rollback", "--store", where, "--to", 2).stdout
        run("store", "rollback", "--store", where, "--question", "desk", "--to", 3)
        run("store", "rollback", "--store", where)
    with desk_at(where) as desk:
        assert calibration(desk) == first
    assert "in force" in run("store", "versions", "--store", where).stdout.splitlines()[1]
    assert (
        "no version 9" in run("store", "rollback", "--store", where, "--to", 9, check=False).stderr
    )


def test_labels_that_were_picked_only_train(file):
    with desk_at(file) as desk:
        desk.teach(STATES[:100])
        assert "0 labels from the random sample" in learn(file)
        desk.work(STATES[100:160])
        learn(file)
        assert (versions(file)[0]["labels"], versions(file)[0]["random"]) == (160, 60)
    with desk_at(file, "--audit-rate", 0) as desk:
        for state in STATES[160:190]:
            id = desk.daemon.ask({"state": state, "questions": desk.questions})["x_umpire"]["id"]
            desk.post("/v1/feedback", {"id": id, "labels": {"desk": NEXT_DESK[TRUTH[state]]}})
        quality = desk.quality()
        assert (quality["state"], quality["audited"]["count"]) == ("serving", 0)


def test_a_worse_fit_is_not_promoted(file):
    with desk_at(file) as desk:
        desk.work(STATES[:150])
        learn(file, max_error=0.3)
        desk.teach(STATES[150:210], lambda state: NEXT_DESK[TRUTH[state]])
        assert "is worse on the random sample" in learn(file, max_error=0.3)
        assert len(versions(file)) == 1


def test_a_text_counts_as_often_as_it_comes(file):
    """A few vague texts fit within the target, and so would one that reviewers do not agree on,
    were it not half of the traffic."""
    vague = {f"hello team {word}": list(NEXT_DESK)[i % 3] for i, word in enumerate(FILLER)}
    state = "refund invoice charge please today calm"
    with desk_at(file) as desk:
        desk.work([*STATES[:100], *vague], {**TRUTH, **vague}.get)
        results = desk.post("/v1/batch", {"states": [state] * 120, "questions": desk.questions})
        for count, result in enumerate(results["results"]):
            label = "shipping" if count % 3 == 0 else "billing"
            desk.post("/v1/feedback", {"id": result["x_umpire"]["id"], "labels": {"desk": label}})
        assert "has version 1" in learn(file, max_error=0.15)
        desk.quality()
        assert not is_confident(desk.ask([state])[0])
        assert sum(map(is_confident, desk.ask(STATES[100:150]))) > 30


def test_each_question_has_its_own_versions(file):
    labels = {row["state"]: row["labels"] for row in ROWS}
    with desk_at(file) as desk:
        mood, urgent = Desk(desk.daemon, only("mood")), Desk(desk.daemon, only("urgent"))
        before = mood.ask(STATES[:1])
        mood.review(lambda state: labels[state]["mood"])
        desk.work(STATES[:100])
        learn(file)
        assert (desk.quality()["state"], mood.quality()["state"]) == ("serving", "collecting")
        assert mood.ask(STATES[:1]) == before

        # An embedding model has no opinion on a noul until it is fitted.
        answers = urgent.work(STATES[:200], lambda state: labels[state]["urgent"])
        assert {(a["noul"], *a["x_umpire"]["reasons"]) for a in answers} == {(0.5, "uncalibrated")}
        learn(file)
        assert urgent.quality()["state"] == "serving"
        for answer, row in zip(urgent.ask(STATES[200:220]), ROWS[200:], strict=False):
            assert (answer["noul"] > 0.5) == row["labels"]["urgent"]
    assert "several" in run("store", "rollback", "--store", file, check=False).stderr


def test_another_model_or_a_stricter_target_needs_another_version(file, tmp_path):
    other = write_embed(tmp_path / "other", lower_case=True)
    with desk_at(file) as desk:
        desk.work(STATES[:150])
    learn(file, max_error=0.2)
    with desk_at(file, model=other) as desk:
        assert calibration(desk) in ("none", "default")
        assert "has version 2" in learn(file, model=other, max_error=0.2)
        desk.wait_for("version", 2)
    with desk_at(file, "--max-error", 0.001, model=other) as desk:
        assert "uncalibrated" in desk.ask(STATES[-1:])[0]["x_umpire"]["reasons"]
        desk.daemon.wait_for_log("an error of 0.1% takes at least 2995")


def test_a_tuned_model_travels_through_the_store(store, tmp_path):
    where, cache = store.location, tmp_path / "cache"
    with desk_at(where) as desk:
        desk.work(STATES[:300])
        log = learn(where, "--tune", max_error=0.3)
        assert versions(where)[-1]["kind"] == "tuned", log
        assert desk.quality()["version"]["kind"] == "tuned"
        answers = desk.ask(STATES[300:400])
        right = [a["choice"] == TRUTH[s] for a, s in zip(answers, STATES[300:], strict=False)]
        assert sum(right) > 70 and any(map(is_confident, answers))
        assert desk.daemon.reload() and desk.ask(STATES[300:400]) == answers
    with serve(tiny_embed(), "--store", where, env={"UMPIRE_CACHE": str(cache)}) as daemon:
        assert Desk(daemon).ask(STATES[300:400]) == answers
    assert not list(cache.glob("version-*"))


def test_only_the_last_tuned_models_are_kept(store):
    """Versions 2 to 6 stand in for tuned ones, each with a file of two pieces."""
    where = store.location
    with desk_at(where) as desk:
        desk.work(STATES[:300])
    learn(where, max_error=0.3)
    for number in range(2, 7):
        store.sql(
            f"INSERT INTO versions SELECT question, {number}, {number - 1}, created_at, max_error,"
            f" summary, calibration, 'f{number}', '[]' FROM versions WHERE version = 1"
        )
        for piece in (0, 1):
            store.sql(f"INSERT INTO version_files VALUES ('f{number}', 'a', {piece}, 'x')")
    learn(where, "--tune", "--force", "--log-format", "json", max_error=0.3)
    assert [v["kind"] for v in versions(where)[6:]] == ["fit", "tuned"]

    kept = store.sql("SELECT files, count(*) FROM version_files WHERE name = 'a' GROUP BY 1")
    assert sorted(kept) == [["f5", "2"], ["f6", "2"]]
    refused = run("store", "rollback", "--store", where, "--to", 4, check=False)
    assert "the model of version 4 is gone" in refused.stderr
    assert versions(where)[-1]["in_force"]
    for number in (5, 1, 8):
        run("store", "rollback", "--store", where, "--to", number)


def test_one_process_learns_at_a_time(file):
    with desk_at(file) as desk:
        desk.work(STATES[:60])
    words = [UMPIRE, "learn", "-m", tiny_embed(), "--store", file, "--max-error", "0.1"]
    with open(f"{file}-learn", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        waiting = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
        assert "waiting for another process" in waiting.stderr.readline()
        assert versions(file) == []
    assert "has version 1" in waiting.communicate(timeout=120)[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("learn --max-error 0.1", "--store STORE is missing"),
        ("learn --store missing.db", "--max-error E is missing"),
        ("learn --store missing.db --max-error 5", "must be a number from"),
        ("learn --store missing.db --max-error 0.1", "missing.db"),
        ("serve --max-error 0.1", "needs --store"),
        ("serve --store missing.db --tune", "need --max-error"),
        ("serve --store missing.db --teacher jev", "need --max-error"),
    ],
)
def test_flags_that_cannot_work(tmp_path, words, message):
    done = run(*words.split(), "--offline", check=False, cwd=tmp_path, timeout=60)
    assert done.returncode != 0 and message in done.stderr
    assert list(tmp_path.iterdir()) == []
