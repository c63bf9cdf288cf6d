import json
import shlex

import pytest
from support.help_desk import follow_the_readme
from support.host import downloaded
from support.markdown import code_blocks
from support.program import run

pytestmark = pytest.mark.full


def test_from_a_csv_export_to_a_served_model(tmp_path):
    follow_the_readme(tmp_path)


def test_asking_with_no_labels():
    downloaded("nli-base"), downloaded("flan-t5-base"), downloaded("minilm")
    [command] = [block for block in code_blocks("README.md", "sh") if " ask " in block]
    answers = json.loads(run(*shlex.split(command.replace("\\\n", ""))[1:]).stdout)["answers"]
    assert answers["q1"]["noul"] > 0.9
    assert answers["q2"]["choice"] == "billing"
