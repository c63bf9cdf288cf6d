"""Answers Jev requests with the laya package."""

import laya
from support.families import softmax
from support.samples import instructions


class Oracle:
    def __init__(self, folder):
        self.agent = laya.Agent(str(folder), device="cpu")
        self.agent.model.register_forward_hook(self._keep_logits)

    def _keep_logits(self, _model, _inputs, outputs):
        self.logits = outputs[0].double().numpy()

    def answer(self, request):
        """{question id: probabilities}. The package rounds its own, so these are from logits."""
        questions = request["questions"]
        asked = {name: q | {"instructions": instructions(q)} for name, q in questions.items()}
        answers = self.agent.system_one(request["state"], asked)["answers"]
        exact = {}
        for (name, answer), logits in zip(answers.items(), self.logits, strict=True):
            rounded = list(answer.get("probabilities", {}).values())
            rounded = rounded or [1 - answer["noul"], answer["noul"]]
            exact[name] = softmax(logits[: len(rounded)] / self._temperature(answer, len(rounded)))
            assert abs(exact[name] - rounded).max() < 6e-5
        return exact

    def _temperature(self, answer, options):
        kind = laya.common.QTYPES[answer["type"]]
        bucket = laya.common.temp_bucket(kind, options)
        return self.agent.temperature_by_options.get(bucket, self.agent.temperature[kind])
