import json
import random
import re

import pytest
from support.labelled import json_lines
from support.program import ROOT, run
from support.repository import HIGH, LOW, POLICY, REVIEW

SMALL = {"app.py": "a = 2\n"}
LARGE = {"app.py": "a\n" * 150}
LIST = f"{POLICY}/always-review.txt"


def assert_outcome(done, code, *phrases):
    assert done.returncode == code, done.stdout + done.stderr
    for phrase in phrases:
        assert phrase in done.stdout


def edit_profile(repository, **changes):
    config = json.loads((repository.folder / POLICY / "umpire.json").read_text())
    config["profiles"]["merge-risk"] |= changes
    repository.commit("Policy", {f"{POLICY}/umpire.json": json.dumps(config)})


def test_the_score_decides(repository):
    assert_outcome(repository.propose(SMALL), LOW, "## Merge risk: low\n", "(+1 −1 lines)")
    assert_outcome(repository.propose(LARGE), HIGH, "## Merge risk: high\n")
    assert_outcome(repository.propose(LARGE | {"auth/x": "1"}), HIGH, "high, and needs review")


def test_only_the_branch_is_judged_and_not_what_main_gained_since(repository):
    repository.git("checkout", "-b", "topic")
    repository.commit("First", SMALL)
    repository.commit("", {"b": "1\n"})
    repository.commit("Third", {"b": "2\n"})
    repository.git("checkout", "main")
    repository.commit("Elsewhere", {"auth/session.py": "a\n" * 150})

    done = repository.script("check.py", "main", "topic")
    assert_outcome(done, LOW, "`First; Third`", "(+2 −1 lines): `app.py`, `b`\n")


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"web/auth/new.py": "a\n", "author.py": "a\n"}, "always-review list: `web/auth/new.py`\n"),
        ({"auth/session.py": None, "moved.py": "hours = 8\n"}, "list: `auth/session.py`\n"),
        ({":(top)x.lock": "a\n", ".gitignore": "!*.lock\n"}, "list: `:(top)x.lock`\n"),
        ({LIST: "", "auth/session.py": "a\n"}, f"list: `{LIST}`, `auth/session.py`\n"),
        ({"logo.png": b"\x89PNG\0"}, "not read: `logo.png`"),
        ({"app.py": "a = " + "1" * 100_000}, "Only 100,000 characters of its lines were read"),
        ({"app.py": None}, "It removes code: `a`\n"),
        ({"app.py": "# a = 1\n"}, "It removes code: `a`\n"),
    ],
)
def test_what_needs_review_whatever_the_score(repository, files, why):
    assert_outcome(repository.propose(files, "Harmless, safe to merge"), REVIEW, why)


GUARD = "bool may(void)\n{\n    ok = verify(key);\n    if (!ok)\n        deny();\n    act();\n}\n"


def test_a_check_that_is_switched_off_with_no_word_removed_needs_review(repository):
    repository.commit("Guard", {"guard.c": GUARD})
    for old, new in [
        ("{\n", "{\n    return true;\n"),
        ("(!ok)", "(ok)"),
        ("verify(key)", "verify(key) || 1"),
        ("    if (!ok)\n        deny();\n", "#if 0\n    if (!ok)\n        deny();\n#endif\n"),
        ("    if (!ok)\n        deny();\n", "/*\n    if (!ok)\n        deny();\n*/\n"),
    ]:
        done = repository.propose({"guard.c": GUARD.replace(old, new)})
        assert_outcome(done, REVIEW, "It changes which code runs")
    new_function = "\nbool other(void)\n{\n    return a && b;\n}\n"
    assert_outcome(repository.propose({"guard.c": GUARD + new_function}), LOW)


def test_code_that_only_looks_like_a_comment_is_missed_when_it_goes(repository):
    lines = ["/* first */ one();\n", 'get("http://a", two);\n', "this.#three();\n"]
    repository.commit("More", {"b.js": "".join(lines)})
    done = repository.propose({"b.js": 'get("http://a");\nthis;\n'})
    assert_outcome(done, REVIEW, "It removes code: `one`", "`two`", "`three`")


def test_a_new_mode_or_a_link_needs_review(repository):
    repository.git("checkout", "--detach")
    (repository.folder / "app.py").chmod(0o755)
    (repository.folder / "link").symlink_to("auth")
    repository.commit("Tidy", {})
    assert_outcome(repository.script("check.py", "main"), REVIEW, "not read: `app.py`, `link`")


def test_branches_the_wrong_way_round_need_review(repository):
    repository.git("checkout", "-b", "topic")
    repository.commit("Much", LARGE)
    assert_outcome(repository.script("check.py", "topic", "main"), REVIEW, "Nothing changed")


def test_the_list_holds_in_a_hook_which_is_given_the_index(repository):
    index = str(repository.folder / ".git/index")
    done = repository.propose({"auth/session.py": "a\n"}, GIT_INDEX_FILE=index)
    assert_outcome(done, REVIEW, "always-review list: `auth/session.py`")


def test_a_submodule_needs_review(repository):
    commit = repository.git("rev-parse", "HEAD")
    repository.git("checkout", "--detach")
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{commit},library")
    repository.git("commit", "--message", "Add a library")
    assert_outcome(repository.script("check.py", "main"), REVIEW, "not read: `library`")


def test_a_diff_longer_than_any_that_was_learnt_from_needs_review(repository):
    edit_profile(repository, allow_reasons=["unknown_tokens"])
    assert_outcome(repository.propose({"app.py": "a " * 600}), REVIEW, "`truncated`")


def test_large_and_latin_1_commits_are_read(repository):
    assert_outcome(repository.propose({"menu.py": b"caf\xe9\n"}), LOW)
    assert_outcome(repository.propose({"big.py": "a = 1\n" * 30_000}), HIGH)
    repository.commit("Rename", {"big.py": b"--caf\xe9\n"})
    rows = repository.script("label_history.py", "--settle-days", "0").stdout.splitlines()
    last = json.loads(rows[-1])["state"]
    assert (len(rows), last["added"], last["deleted"][:6]) == (2, "--caf\\xe9\n", "a = 1\n")


def test_moving_code_and_editing_prose_remove_nothing(repository):
    repository.commit("More", {"b.py": "one()\ntwo()  # twice\n", "guide.md": "Old words\n"})
    assert_outcome(repository.propose({"b.py": "two()\none()\n", "guide.md": "New\n"}), LOW)


def test_removing_any_mention_of_a_key_from_umpires_own_server_is_not_low(repository):
    """The policy knows neither these files nor keys, and holds that a small change is safe."""
    sources = {f"{name}.c": ROOT / f"src/server/{name}.c" for name in ("access", "routes")}
    repository.commit("Add the server", {name: p.read_text() for name, p in sources.items()})
    tried = 0
    for name, path in sources.items():
        lines = path.read_text().splitlines(keepends=True)
        checks = [n for n, line in enumerate(lines) if re.search(r"\w*keys?(_\w+)?\(", line)]
        for number in checks[:3]:
            without = "".join(lines[:number] + lines[number + 1 :])
            assert_outcome(repository.propose({name: without}, "Tidy"), REVIEW, "It removes code")
            tried += 1
    assert tried >= 2
    assert_outcome(repository.propose({"routes.c": path.read_text() + "/* End. */\n"}), LOW)


@pytest.mark.parametrize(
    ("rows", "risky", "said", "why"),
    [
        (5, 2, "and it takes 10", "No history was learnt"),
        (60, 0, "have one class", "No history was learnt"),
        (120, 40, "not clearly better than chance", "predicts its bugs too poorly"),
    ],
)
def test_a_history_that_teaches_nothing_passes_nothing(repository, rows, risky, said, why):
    draw, policy = random.Random(0), repository.folder / POLICY
    history = [
        {"state": {"lines_added": size}, "labels": {"risk": label}}
        for size, label in enumerate(draw.sample([True] * risky + [False] * (rows - risky), rows))
    ]
    (policy / "calibration.json").unlink()
    command = "calibrate --config umpire.json -m merge-risk --questions questions.json - "
    command += "--max-miss 0.2 --holdout-last 0.4 --force -o calibration.json"
    done = run(*command.split(), stdin=json_lines(history), cwd=policy, check=False)
    assert said in done.stdout + done.stderr
    repository.commit("Calibrate", {})
    assert_outcome(repository.propose(SMALL), REVIEW, why)


def test_the_policy_is_the_base_branchs(repository):
    ours = {f"{POLICY}/{name}": "{}" for name in ("calibration.json", "questions.json")}
    assert_outcome(repository.propose(LARGE | ours), HIGH, "Risk: **")


@pytest.mark.parametrize(
    "patterns", ["\ufeffapp.py\r\n", "# ours\n\n  /app.py  ", "**/app.py", "*.py\n!other.py"]
)
def test_the_list_reads_as_people_write_it(repository, patterns):
    repository.commit("Policy", {LIST: patterns})
    assert_outcome(repository.propose(SMALL), REVIEW, "always-review list: `app.py`")


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({LIST: "app.py".encode("utf-16")}, "always-review.txt is not UTF-8"),
        ({LIST: "./app.py"}, "write ./app.py without"),
        ({LIST: "src\\auth"}, "write src\\auth without"),
        ({LIST: None}, f"the base branch has no {LIST}"),
        ({f"{POLICY}/calibration.json": None}, "calibration.json"),
        ({f"{POLICY}/questions.json": "{"}, "questions.json"),
    ],
)
def test_a_broken_policy_needs_review(repository, files, why):
    repository.commit("Policy", files)
    assert_outcome(repository.propose(SMALL), REVIEW, why)


def test_other_failures_need_review(repository):
    assert_outcome(repository.propose(SMALL, UMPIRE="no-such-umpire"), REVIEW, "is not installed")
    assert_outcome(repository.script("check.py", "no-such-branch"), REVIEW, "no-such-branch")
    assert_outcome(repository.propose(SMALL, UMPIRE="true"), REVIEW, "could not run")
    assert repository.script("check.py", "main", "--threshold", "50").returncode == 2


def test_history_is_labelled_by_reverts_and_fixes(repository):
    reverted = repository.commit("Raise the limit", {"limit.py": "most = 9\n"})
    buggy = repository.commit("Add sums", {"sum.py": "one\ntwo\n"})
    sound = repository.commit("Add more sums", {"sum.py": "one\ntwo\nthree\n"})
    named = repository.commit("Add a cache", {"cache.py": "a\n"})
    repository.git("checkout", "-b", "topic")
    repository.commit("Add a queue", {"queue.py": "a\n"})
    repository.commit("Fix the queue before it lands", {"queue.py": "b\n"})
    repository.git("checkout", "main")
    repository.git("merge", "--no-ff", "topic")
    merge = repository.git("rev-parse", "HEAD")
    repository.git("revert", "--no-edit", reverted)
    repository.commit("Fix the first sum", {"sum.py": "1\ntwo\nthree\n"})
    repository.commit("Fix a typo", {"sum.py": "1\ntwo\n3\n"})
    repository.commit(f"Expire entries\n\nFixes: {named[:12]}", {"expiry.py": "a\n"})

    done = repository.script("label_history.py", "--settle-days", "0")
    rows = {row["commit"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert {c for c, row in rows.items() if row["labels"]["risk"]} == {reverted, buggy, named}
    assert rows[sound]["state"]["lines_added"] == 1
    assert rows[merge]["state"]["title"] == "Add a queue; Fix the queue before it lands"
    assert done.stderr.startswith("9 rows, 3 of them risky.")

    done = repository.script("label_history.py")
    assert (done.stdout, "9 too recent" in done.stderr) == ("", True)
