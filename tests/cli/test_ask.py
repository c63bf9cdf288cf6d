import json
import os
import pty
import subprocess

import pytest
from support.asking import NOUL, request_to, score_of, write_config
from support.checkpoints.laya import tiny_laya
from support.daemon import serve
from support.program import UMPIRE, ask, run
from support.samples import QUESTIONS, STATES, choice_of, request_about
from support.scripted import scripted

TEXT = "My card was charged twice.\nRefund it, José!"
URGENT = ["--noul", NOUL["instructions"]]


def laya(*args, **options):
    return run("ask", "-m", tiny_laya(), *args, **options)


def test_the_reply_is_the_daemons_byte_for_byte():
    request = request_about(STATES[1])
    with serve(tiny_laya()) as daemon:
        body = daemon.post("/v1/systemone", request).body.decode()
    recorded = json.dumps(request | {"model": "a model that is not here"})
    assert laya("--request", "-", stdin=recorded).stdout == body.rstrip("\n") + "\n"


def test_flags_stand_for_a_request():
    done = laya(
        *["--choice", "desk=Which desk?", r"billing: cards\, refunds , tech,at 10:30,"],
        *["--score", "How urgent?", "low, high: at once"],
        "- a text that opens with a dash",
        *["--noul=Is 2+2=4?", "--language", "en", "--min-confidence=0.9"],
    )
    options = {"billing": "cards, refunds", "tech": None, "at 10:30": None}
    questions = {
        "desk": {"type": "choice", "instructions": "Which desk?", "criteria": options},
        "q2": {
            "type": "score",
            "instructions": "How urgent?",
            "criteria": ["low", "high: at once"],
        },
        "q3": {"type": "noul", "instructions": "Is 2+2=4?"},
    }
    request = {"state": "- a text that opens with a dash", "questions": questions}
    reply = json.loads(done.stdout)
    assert reply == ask(tiny_laya(), request, "--min-confidence=0.9")
    asked = ask(tiny_laya(), request | {"x_umpire": {"min_confidence": 0.9}})
    assert reply["answers"] == asked["answers"]


def test_a_text_reads_the_same_from_anywhere(tmp_path):
    expected, path = laya(TEXT, *URGENT).stdout, tmp_path / "mail.txt"
    for source in [[], ["-"], ["--text", "-"]]:
        assert laya(*source, *URGENT, stdin=TEXT + "\n").stdout == expected
    for content in [TEXT.encode(), (TEXT + "\n").replace("\n", "\r\n").encode("utf-8-sig")]:
        path.write_bytes(content)
        assert laya("--text", path, *URGENT).stdout == expected
    path.write_bytes(TEXT.replace("\n", "\r").encode())
    assert laya("--text", path, *URGENT).stdout == expected
    assert laya(*URGENT, "--", "--help").stdout == laya(*URGENT, stdin="--help").stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16le", "latin1"])
def test_a_file_in_another_encoding_is_read_once_that_is_named(tmp_path, encoding):
    expected, path = laya(TEXT, *URGENT).stdout, tmp_path / "mail"
    request = {"state": TEXT, "questions": {"q1": NOUL}}
    for flags, content in [
        (["--text", path, *URGENT], TEXT),
        (["--request", path], json.dumps(request, ensure_ascii=False)),
    ]:
        path.write_bytes(content.encode(encoding))
        assert "--encoding" in laya(*flags, check=False).stderr
        assert laya(*flags, "--encoding", encoding).stdout == expected


def test_an_empty_text_is_named():
    assert "standard input is empty" in laya(*URGENT, stdin="\n").stderr


def test_a_state_has_the_daemons_limit_on_json_values():
    done = laya("--state", "-", *URGENT, stdin=json.dumps([{}] * 2**18), check=False)
    assert "more than 262144 JSON values" in done.stderr


def test_a_state_and_questions_from_files(tmp_path):
    request = request_about(STATES[1])
    files = {"state": STATES[1], "questions": QUESTIONS, "request": request}
    for name, value in files.items():
        (tmp_path / name).write_text(json.dumps(value, indent=1), encoding="utf-8-sig")
    for flags in [
        ["--request", "request"],
        ["--state", "state", "--questions", "questions"],
        ["--state", "state", "--questions", "request"],
    ]:
        assert json.loads(laya(*flags, cwd=tmp_path).stdout) == ask(tiny_laya(), request)


@pytest.mark.parametrize(("least", "code"), [(0, 0), (1, 4)])
def test_a_questions_file_keeps_its_threshold(tmp_path, least, code):
    questions = {"risk": {"type": "noul", "instructions": "Is it risky?"}}
    path = tmp_path / "risk.json"
    path.write_text(json.dumps({"questions": questions, "x_umpire": {"min_confidence": least}}))
    assert laya("late", "--questions", path, "--fail-if", "risk>1", check=False).returncode == code


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        ([TEXT], 2, "ask something"),
        (["two", "words", *URGENT], 2, "give one text"),
        ([TEXT, "--choice", "Which?"], 2, "--choice needs QUESTION OPTIONS"),
        ([TEXT, "--choice", "a,b", *URGENT], 2, "--choice needs QUESTION OPTIONS"),
        ([TEXT, "--choice", "Which?", "a"], 2, "two or more options"),
        ([TEXT, "--choice", "Which?", "a,b,a"], 2, '"a" twice'),
        ([TEXT, "--noul", "x=A?", "--noul", "x=B?"], 2, 'named "x"'),
        ([TEXT, "--request", "-"], 2, "leave out the text"),
        ([TEXT, *URGENT, "-m", "minilm"], 2, "A+B"),
        ([TEXT, *URGENT, "--json", "--bars"], 2, "--json or --bars"),
        (["--state", "-", "--questions", "-"], 2, "standard input"),
        (["--questions", "-"], 2, "standard input"),
        ([TEXT, "--score", "How?", ",".join("abcdefghijk")], 1, "q1"),
        (["--text", "gone.txt", *URGENT], 1, "gone.txt"),
        (["--request", "-"], 1, "standard input"),
        ([TEXT, *URGENT, "--max-request-tokens", 5], 1, "--max-request-tokens"),
    ],
)
def test_mistakes(args, code, cause):
    done = laya(*args, check=False)
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr


def test_a_bad_request_file_names_the_question_and_field():
    request = request_to("", TEXT, {"type": "score", "criteria": "low"})
    done = laya("--request", "-", stdin=json.dumps(request), check=False)
    assert done.returncode == 1 and "questions.q.criteria" in done.stderr


@pytest.fixture(scope="module")
def dictated(tmp_path_factory):
    """The arguments that get a question the answers of a script."""
    with scripted() as server:
        config = write_config(
            models={name: server.model(name) for name in "ab"}, thresholds={"min_confidence": 0.5}
        )

        def arguments(question, **script):
            path = tmp_path_factory.mktemp("ask") / "request.json"
            path.write_text(json.dumps(request_to("+".join(script), script, question)))
            return ["ask", "--config", config, "--request", path]

        yield arguments


@pytest.mark.parametrize(
    ("question", "script", "rules", "code"),
    [
        (NOUL, 0.9, ["q>=0.7"], 3),
        (NOUL, 0.7, ["q>=0.7"], 3),  # though it needs review as well
        (NOUL, 0.7, ["q>0.7"], 4),
        (NOUL, 0.1, ["q >= 0.7"], 0),
        (NOUL, 0.1, ["q>=0.7", "q<0.2"], 3),
        (NOUL, 0.1, ["q=no"], 3),
        (NOUL, 0.1, ["q.no<=0.5"], 0),
        (NOUL, 0.5, [], 0),
        (choice_of(3), [1, 8, 1], ["q=n1"], 3),
        (choice_of(3), [1, 8, 1], ["q!=n1"], 0),
        (choice_of(3), [3, 4, 3], ["q==n0"], 4),
        (choice_of(3), [1, 8, 1], ["q.n2>0.05"], 3),
        (score_of(3), [0, 1, 9], ["q>=1.9"], 3),
        (score_of(3), [0, 1, 9], ["q>1.9"], 0),
        (score_of(3), [0, 1, 9], ["q=level 2"], 3),
        (score_of(3), [0, 1, 9], ["q.1>0.2"], 0),
    ],
)
def test_fail_if(dictated, question, script, rules, code):
    done = run(*dictated(question, a=script), *(f"--fail-if={rule}" for rule in rules), check=False)
    assert done.returncode == code
    assert "q" in json.loads(done.stdout)["answers"]
    assert (rules[-1] in done.stderr) if code else done.stderr == ""


def test_a_gate_does_not_pass_when_its_cross_check_is_down(dictated):
    done = run(*dictated(NOUL, a=0.01, b="fail"), "--fail-if", "q>=0.7", check=False)
    assert done.returncode == 4 and "the cross-check failed" in done.stderr


@pytest.mark.parametrize(
    ("question", "rule", "cause"),
    [
        (NOUL, "q", "a rule is like"),  # what a shell leaves of q>=0.7 without quotes
        (NOUL, "risk>0.5", 'no question "risk"'),
        (NOUL, "q>70", "from 0 to 1"),
        (NOUL, "q>0,7", "not a number"),
        (NOUL, "q>nan", "not a number"),
        (NOUL, "q.yes=1", "compare a probability"),
        (choice_of(2), "q>0.5", "a choice has no order"),
        (choice_of(2), "q=n2", 'no option "n2"'),
    ],
)
def test_a_rule_that_could_never_hold_is_a_usage_error(dictated, question, rule, cause):
    done = run(*dictated(question, a=None), "--fail-if", rule, check=False)
    assert done.returncode == 2 and cause in done.stderr


def on_terminal(*args, **env):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run([UMPIRE, *args], stdout=theirs, env=plain | env, check=True, timeout=60)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return shown[:-1].decode().replace("\r\n", "\n")


BARS = """\
Which desk?
                                              a             b
  n1  ████████████          60.0%         90.0%         20.0%
  n0  ████████              40.0%         10.0%         80.0%
  review (confidence 0.20)
    disagreement: the two models disagree
    low_confidence: the confidence is below the threshold
"""


def test_a_terminal_gets_bars_and_a_pipe_gets_json(dictated):
    arguments = dictated(choice_of(2) | {"instructions": "Which desk?"}, a=[1, 9], b=[8, 2])
    assert on_terminal(*arguments, NO_COLOR="1").startswith(BARS)
    assert "\x1b[33mreview" in on_terminal(*arguments)
    assert run(*arguments, "--bars").stdout.startswith(BARS)
    assert on_terminal(*arguments, "--json") == run(*arguments).stdout


def test_bars_show_the_ten_likeliest(dictated):
    lines = run(*dictated(choice_of(20), a=[1] * 10 + [4] * 10), "--bars").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:11]] == [f"n{i}" for i in range(10, 20)]
    assert lines[11] == "  and 10 more, 20.0% in all"


def test_a_users_text_cannot_drive_the_terminal():
    shown = laya(TEXT, "--choice", "\x1b[2JWhich?", "a\x1b]0;x\x07,b\rc", "--bars").stdout
    assert "Which?" in shown and not set(shown) & set("\x1b\x07\r")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_reply_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        command = [UMPIRE, "ask", "-m", tiny_laya(), TEXT, *URGENT]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize(
    ("second", "said"), [([1, 54, 45], "both models agree"), ([1, 45, 54], "scores are close")]
)
def test_two_scores_are_said_to_agree_only_on_the_same_level(dictated, second, said):
    assert said in on_terminal(*dictated(score_of(3), a=[1, 50, 49], b=second))
