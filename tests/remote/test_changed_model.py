"""A server can move to another model while umpire runs."""

from support.labelled import Desk, make_rows, only
from support.remote import completion, config_with, mock


def test_a_calibration_does_not_vouch_for_another_model_than_it_was_fitted_on(tmp_path):
    def script(body):
        prompt = body["messages"][0]["content"]
        yes = 0.99 if "quick" in prompt else 0.01
        return completion({"Yes": yes, "No": 1 - yes}) | (
            {"model": "next"} if "~" in prompt else {}
        )

    desk, rows = Desk(tmp_path, "far", only("urgent")), [{"text": "quick"}, {"text": "quick ~"}]
    with mock(script) as server:
        config = "--config", config_with(far={"url": server.url})
        desk.calibrate(make_rows(80), *config, "--max-error", 0.3)
        calibrated = desk.batch(rows, *config, "--calibration", desk.file)
    reasons = [row["answers"]["urgent"]["x_umpire"]["reasons"] for row in calibrated]
    assert reasons == [[], ["uncalibrated"]]
