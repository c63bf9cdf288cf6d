import re

import pytest
from support.daemon import serve
from support.host import REQUEST, downloaded
from support.program import ROOT

pytestmark = pytest.mark.full


def test_it_answers_a_ticket_and_leaves_the_daemon_serving(tmp_path):
    downloaded("flan-t5-base"), downloaded("minilm")
    without_the_word_serve = tmp_path / "quickstart"
    without_the_word_serve.write_text(f'#!/bin/sh\nshift\nexec "{ROOT}/scripts/quickstart" "$@"\n')
    without_the_word_serve.chmod(0o755)
    with serve(program=without_the_word_serve) as daemon:
        assert re.search(r'"choice": ?"billing"', daemon.log)
        assert daemon.ask(REQUEST)["answers"]["q"]["choice"] == "billing"
