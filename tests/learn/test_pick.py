import csv
import io

import pytest
from support.checkpoints.embed import tiny_embed
from support.labelled import DESKS, Desk, make_rows, only

ROWS = make_rows(400)
UNLABELLED = [{"id": i, "state": row["state"]} for i, row in enumerate(ROWS)]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, tiny_embed(), only("desk"))


def ids(rows, how):
    return {row["id"] for row in rows if row["umpire_pick"] == how}


def margin(row):
    *_, second, first = sorted(row["answers"]["desk"]["probabilities"].values())
    return first - second


def test_half_are_random_and_half_the_least_sure_of_each_answer(desk):
    picked, answered = desk.batch(UNLABELLED, "--pick", "21"), desk.batch(UNLABELLED)
    drawn, unsure = ids(picked, "random"), ids(picked, "unsure")
    assert (len(drawn), len(unsure)) == (11, 10)
    assert [row["id"] for row in picked] == sorted(drawn | unsure)
    for option in DESKS:
        rest = [
            r for r in answered if r["answers"]["desk"]["choice"] == option and r["id"] not in drawn
        ]
        taken = [row["id"] in unsure for row in sorted(rest, key=margin)]
        assert taken == sorted(taken, reverse=True) and any(taken) == bool(rest)

    desk.calibrate(ROWS[:100])
    assert (
        ids(desk.batch(UNLABELLED[::-1], "--pick", "21", "--calibration", desk.file), "random")
        == drawn
    )


def test_labelled_rows_and_repeats_are_passed_over(desk):
    rows = [*ROWS[:50], *UNLABELLED[50:55], *UNLABELLED[50:55], {"state": " "}]
    assert ids(desk.batch(rows, "--pick", "9"), "random") == set(range(50, 55))
    assert desk.batch(ROWS[:5], "--pick", "9") == []


def test_only_the_random_ones_set_a_threshold(desk):
    table = desk.write(
        "all.csv", "id,text,desk\n" + "".join(f"{r['id']},{r['state']},\n" for r in UNLABELLED)
    )
    picked = list(csv.DictReader(io.StringIO(desk.run("batch", table, "--pick", "120").stdout)))

    def labelled(rows):
        lines = (
            f"{r['text']},{ROWS[int(r['id'])]['labels']['desk']},{r['umpire_pick']}\n" for r in rows
        )
        return desk.write("labelled.csv", "text,desk,umpire_pick\n" + "".join(lines))

    result = desk.calibrate(labelled(picked), "--max-error", "0.2")["desk"]
    assert (result["rows_fitted"], result["rows_train_only"], result["after"]["rows"]) == (
        120,
        60,
        60,
    )
    assert 0 < result["thresholds"]["min_confidence"]["passed"] <= 60
    held = desk.calibrate(labelled(picked), "--holdout", "0.5", "--force")["desk"]
    assert (held["rows_fitted"], held["after"]["rows"]) == (90, 30)
    assert "not drawn at random" in desk.run("eval", labelled(picked)).stderr

    hard = labelled(row for row in picked if row["umpire_pick"] == "unsure")
    assert "drawn at random" in desk.fails("calibrate", hard, "-o", desk.file, "--force")
