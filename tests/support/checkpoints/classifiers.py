"""Small, seeded ForSequenceClassification folders."""

import functools

from support.checkpoints import vocabularies
from support.checkpoints.encoders import Shape, Weights, body, write_json
from support.sources import scratch

TINY = Shape(width=64, layers=2, heads=2, wide=128)
TWO_WAY = ("entailment", "not_entailment")
THREE_WAY = ("CONTRADICTION", "NEUTRAL", "ENTAILMENT")

# The class, the body's prefix, and the head's two layers.
LAYOUTS = {
    "bert": ("Bert", "bert.", "bert.pooler.dense", "classifier"),
    "roberta": ("Roberta", "roberta.", "classifier.dense", "classifier.out_proj"),
    "xlm-roberta": ("XLMRoberta", "roberta.", "classifier.dense", "classifier.out_proj"),
    "mpnet": ("MPNet", "mpnet.", "classifier.dense", "classifier.out_proj"),
    "deberta-v2": ("DebertaV2", "deberta.", "pooler.dense", "classifier"),
    "modernbert": ("ModernBert", "model.", "head.dense", "classifier"),
}


def write_classifier(folder, model_type, labels, layers=TINY.layers, **switches):
    name, prefix, hidden, logits = LAYOUTS[model_type]
    w, is_modern = Weights(), model_type == "modernbert"
    config = body(w, TINY._replace(layers=layers), model_type) | switches
    w.rename("", prefix)
    w.dense(hidden, TINY.width, TINY.width, 1.5, bias=config.get("classifier_bias", not is_modern))
    w.dense(logits, len(labels), TINY.width, 1.5)
    if is_modern:
        w.norm("head.norm", TINY.width, bias=False)
    w.save(folder)
    config |= {"architectures": [name + "ForSequenceClassification"]}
    write_json(folder / "config.json", config | {"id2label": dict(enumerate(labels))})
    vocabularies.for_encoder(model_type).save(str(folder / "tokenizer.json"))
    return folder


@functools.cache
def tiny_nli(model_type="deberta-v2", labels=TWO_WAY):
    """A folder that tests share and must not change."""
    return write_classifier(scratch("nli"), model_type, labels)
