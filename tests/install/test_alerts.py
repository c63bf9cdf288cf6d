"""packaging/alerts.yml under promtool, and against the daemon's metrics."""

import json
import re

import pytest
from support.checkpoints.embed import tiny_embed
from support.daemon import serve, wait_until
from support.labelled import make_rows, only
from support.program import ROOT
from support.reviewing import decide, label
from support.tools import output

pytestmark = pytest.mark.full
RULES = ROOT / "packaging/alerts.yml"

DESK = 'question="desk",key="k"'
STORED, SLOW = (f'store_decisions_total{{outcome="{name}"' for name in ("stored", "slow"))
HEALTHY = {
    f"question_stale{{{DESK}": "0x240",
    f"question_drift_alarm{{{DESK}": "0x240",
    f"question_max_error{{{DESK}": "0.05x240",
    f"question_audited_error_low{{{DESK}": "0.02x240",
    "review_queue_items{": "50x240",
    "store_up{": "1x240",
    STORED: "0+1000x240",
    SLOW: "0x240",
    'refits_total{result="failed"': "2x240",
}

# Four hours of samples, one a minute, and the alerts that are firing at the end.
CASES = [
    ({}, []),
    ({f"question_stale{{{DESK}": "0x238 1 1"}, ["UmpireFallback"]),
    ({f"question_audited_error_low{{{DESK}": "0.06x240"}, ["UmpireTargetMissed"]),
    (
        {f"question_audited_error_low{{{DESK}": "0.06x240", f"question_stale{{{DESK}": "1x240"},
        ["UmpireFallback"],
    ),
    ({f"question_drift_alarm{{{DESK}": "0x200 1x40"}, ["UmpireDrift"]),
    ({f"question_drift_alarm{{{DESK}": "0x235 1x5"}, []),
    ({"review_queue_items{": "900+5x240"}, ["UmpireReviewQueueGrowing"]),
    ({"review_queue_items{": "10000x240"}, ["UmpireReviewQueueGrowing"]),
    ({"review_queue_items{": "5000-5x240"}, []),
    ({SLOW: "0+50x240"}, ["UmpireDecisionsNotStored"]),
    ({SLOW: "0+1x240"}, []),
    ({STORED: "7x240"}, []),
    ({"store_up{": "1x230 0x10"}, ["UmpireStoreDown"]),
    ({'refits_total{result="failed"': "2x220 3x20"}, ["UmpireRefitFailing"]),
]


def rule_test(changes, alerts):
    series = [
        {"series": f'umpire_{name},job="j",instance="{replica}"}}'.replace("{,", "{"), "values": v}
        for name, v in (HEALTHY | changes).items()
        for replica in "ab"
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "4h",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }
    return {
        "name": str(changes),
        "interval": "1m",
        "input_series": series,
        "promql_expr_test": [firing],
    }


def test_each_alert_fires_once_for_two_replicas_and_only_with_cause(tmp_path):
    tests = {"rule_files": [str(RULES)], "tests": [rule_test(*case) for case in CASES]}
    (tmp_path / "tests.json").write_text(json.dumps(tests))
    output("promtool", "check", "rules", RULES)
    output("promtool", "test", "rules", tmp_path / "tests.json")
    assert {name for _, names in CASES for name in names} == set(
        re.findall(r"alert: (\w+)", RULES.read_text())
    )


def of_desk(daemon):
    samples = daemon.metrics().items()
    return {name.split("{")[0]: v for name, v in samples if '{question="desk",key="' in name}


def test_the_daemon_has_every_metric_and_label_that_the_rules_name(tmp_path):
    named = set(re.findall(r"\bumpire_\w+(?:\{.*?\})?", RULES.read_text().replace("!=", "=")))
    assert len(named) >= 8
    flags = ("--store", tmp_path / "store.db", "--max-error", 0.2, "--audit-rate", 1)

    with serve(tiny_embed(), "--threads", 1, *flags) as daemon:
        # The audited error needs a version first, and then labels for its answers.
        rows = make_rows(120)
        for part, metric in [(rows[:100], "version"), (rows[100:], "audits")]:
            for row in part:
                decision = decide(daemon, row["state"], only("desk"), settings={})
                label(daemon, decision, {"desk": row["labels"]["desk"]})
            wait_until(lambda name=metric: of_desk(daemon).get(f"umpire_question_{name}"), metric)
        samples = daemon.metrics()
        assert named - {*samples, *(name.split("{")[0] for name in samples)} == set()
        assert {name for name in named if "_question_" in name} <= set(of_desk(daemon))
