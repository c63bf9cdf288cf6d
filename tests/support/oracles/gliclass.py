"""Answers Jev requests with the gliclass package, mapped as on the card of GLiClass v4."""

from support.samples import as_text


def state_text(state):
    if isinstance(state, str):
        return state
    if isinstance(state, list):
        return "\n".join(f"- {as_text(item)}" for item in state)
    return "\n".join(
        f"{key}:" + "".join(f"\n- {item}" for item in value)
        if isinstance(value, list) and all(isinstance(item, str) for item in value)
        else f"{key}: {as_text(value)}"
        for key, value in state.items()
    )


def labels_of(question):
    criteria = question.get("criteria") or {}
    if question["type"] == "score":
        return [as_text(level) for level in criteria]
    if question["type"] == "noul":
        return [as_text(criteria.get("true") or "yes"), as_text(criteria.get("false") or "no")]
    return [as_text(description or name) for name, description in criteria.items()]


def prompt_of(question):
    return as_text(question.get("instructions") or "")


class Oracle:
    def __init__(self, folder):
        from gliclass import GLiClassModel, ZeroShotClassificationPipeline
        from transformers import AutoTokenizer

        model, loaded = GLiClassModel.from_pretrained(str(folder), output_loading_info=True)
        assert not any(loaded.values()), loaded
        self.pipeline = ZeroShotClassificationPipeline(
            model.eval(),
            AutoTokenizer.from_pretrained(folder),
            max_length=16384,
            classification_type="single-label",
            device="cpu",
            progress_bar=False,
        ).pipe

    def probabilities(self, state, question):
        labels = labels_of(question)
        inputs = self.pipeline.prepare_inputs(
            [state_text(state)], labels, same_labels=True, prompt=prompt_of(question) or None
        )
        logits = self.pipeline.model(**inputs, max_num_classes=len(labels)).logits[0]
        p = logits.softmax(-1).tolist()
        return p[::-1] if question["type"] == "noul" else p

    def answer(self, request):
        """{question id: probabilities}"""
        state, questions = request["state"], request["questions"]
        return {name: self.probabilities(state, question) for name, question in questions.items()}
