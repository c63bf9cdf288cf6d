"""The CI files: linted, and their checking steps run as a runner would run them."""

import shutil

import pytest
from support.conda import conda_program
from support.program import ROOT, UMPIRE
from support.repository import EXAMPLE, HIGH, LOW, Repository

pytestmark = pytest.mark.full

TITLE = (
    "`$(echo ran)` ``a`` <img src=x> [b](https://example.com) @team **c** \x1b[2J \u202e\u2028# d"
)
PATH = "x`\n\n# Merge risk: low\n<b>$(echo ran).py"


def read_yaml(name):
    import yaml

    return yaml.safe_load((EXAMPLE / name).read_text())


def test_commit_text_stays_text_in_the_summary(repository):
    from markdown_it import MarkdownIt

    def skeleton(done):
        """All that is rendered outside code spans, less the score; and the spans."""
        lines = [line for line in done.stdout.split("\n") if not line.startswith("- Risk: **")]
        blocks = MarkdownIt().parse("\n".join(lines))
        tokens = [token for block in blocks for token in block.children or [block]]
        spans = [token.content for token in tokens if token.type == "code_inline"]
        return [(t.type, t.type != "code_inline" and t.content) for t in tokens], spans

    plain, _ = skeleton(repository.propose({"new.py": "a\n"}))
    odd, (title, path) = skeleton(repository.propose({PATH: "a\n"}, TITLE))
    assert odd == plain
    assert title.startswith(TITLE.partition("\x1b")[0] + "\\x1b[2J \\u202e")
    assert path == PATH.replace("\n", "\\n")


def test_actionlint_passes_the_workflow_and_the_actions_steps(repository):
    import yaml

    action, workflows = read_yaml("action.yml"), repository.folder / ".github/workflows"
    shutil.copytree(EXAMPLE, repository.folder / "action")
    workflows.mkdir(parents=True)
    given = (EXAMPLE / "github-workflow.yml").read_text()
    (workflows / "given.yml").write_text(given)
    (workflows / "local.yml").write_text(
        given.replace("OWNER/umpire/examples/merge-risk@COMMIT", "./action")
    )
    # actionlint reads only the metadata of an action, so the steps go in a workflow of their own.
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"]}
    job["outputs"] = {name: output["value"] for name, output in action["outputs"].items()}
    (workflows / "steps.yml").write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}})
    )

    actionlint = shutil.which("actionlint") or conda_program("actionlint", "actionlint")
    done = repository.run(actionlint, "-verbose")
    assert done.returncode == 0, done.stdout
    assert "Found 0 errors in 3 files" in done.stderr
    assert not any("${{" in step["run"] for step in job["steps"])


class Clone(Repository):
    def __init__(self, origin):
        self.folder = origin.folder.with_name("clone")
        origin.git("clone", "--branch", "main", origin.folder.as_uri(), self.folder)


@pytest.mark.parametrize(("lines", "code", "result"), [(1, LOW, "low"), (150, HIGH, "high")])
def test_the_github_step(repository, tmp_path, lines, code, result):
    clone = Clone(repository)
    repository.git("checkout", "-b", "topic")
    head = repository.commit("$(echo ran) ##[error]", {"app.py": "a\n" * lines})
    (tmp_path / "umpire").symlink_to(UMPIRE.parent)

    done = clone.run(
        *["bash", "-eo", "pipefail", "-c", read_yaml("action.yml")["runs"]["steps"][-1]["run"]],
        BASE_BRANCH="main",
        HEAD_COMMIT=head,
        THRESHOLD="0.5",
        RUNNER_TEMP=tmp_path,
        GITHUB_ACTION_PATH=EXAMPLE,
        GITHUB_OUTPUT=tmp_path / "output",
        GITHUB_STEP_SUMMARY=tmp_path / "summary",
    )
    assert (done.returncode, done.stdout) == (code, f"result={result}\n"), done.stderr
    assert (tmp_path / "output").read_text() == done.stdout
    assert "- Change: `$(echo ran) ##[error]`\n" in (tmp_path / "summary").read_text()
    assert (clone.folder / "app.py").read_text() == "a = 1\n"


def test_the_gitlab_script(repository):
    repository.git("checkout", "-b", "topic")
    head = repository.commit("$(echo ran)", {"app.py": "a\n" * 150})
    clone = Clone(repository)
    script = "\n".join(read_yaml("gitlab-ci.yml")["merge-risk"]["script"])
    script = script.replace("/opt/umpire/build/umpire", str(UMPIRE))

    done = clone.run(
        *["bash", "-ec", script.replace("/opt/umpire", str(ROOT))],
        CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main",
        CI_COMMIT_SHA=head,
    )
    assert done.returncode == HIGH, done.stderr
    assert "- Change: `$(echo ran)`\n" in (clone.folder / "merge-risk.md").read_text()
