"""Answers Jev requests with the gliner2 package."""

from gliner2 import AutoExtractor
from support.samples import as_text, instructions


def labels_of(question):
    """{label: description}"""
    criteria = question.get("criteria") or {}
    if question["type"] == "score":
        return {str(level): text for level, text in enumerate(criteria)}
    if question["type"] == "noul":
        return {"yes": criteria.get("true"), "no": criteria.get("false")}
    return criteria


class Oracle:
    def __init__(self, folder):
        self.model = AutoExtractor.from_pretrained(str(folder)).eval()
        self.computed = []
        compute = self.model._compute_classification_probabilities

        def keep_probabilities(*args, **options):
            """A reply holds only the best label's."""
            result = compute(*args, **options)
            self.computed.append(result[2].tolist())
            return result

        self.model._compute_classification_probabilities = keep_probabilities

    def _classify(self, state, tasks):
        schema = self.model.create_schema()
        for name, question in tasks.items():
            labels = labels_of(question)
            schema.classification(
                name,
                list(labels),
                prompt=instructions(question),
                label_descriptions={k: as_text(text) for k, text in labels.items() if text},
            )
        self.computed.clear()
        self.model.extract(as_text(state), schema)
        return [
            p[::-1] if question["type"] == "noul" else p
            for question, p in zip(tasks.values(), self.computed, strict=True)
        ]

    def answer(self, request, joint=False):
        """{question id: probabilities}"""
        state, questions = request["state"], request["questions"]
        if joint:
            return dict(zip(questions, self._classify(state, questions), strict=True))
        return {name: self._classify(state, {"answer": q})[0] for name, q in questions.items()}
