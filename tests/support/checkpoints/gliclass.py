"""Checkpoints in the format of GLiClass v4 edge. Their answers mean nothing."""

import functools

import numpy as np
from support.checkpoints import encoders, vocabularies
from support.checkpoints.encoders import Weights, write_json
from support.checkpoints.gliner import TINY
from support.sources import scratch
from tokenizers import processors

MARKERS = ["<<LABEL>>", "<<SEP>>", "<<EXAMPLE>>"]
V4 = {
    "model_type": "GLiClass",
    "architectures": ["GLiClassModel"],
    "architecture_type": "uni-encoder",
    "encoder_model_name": "microsoft/deberta-v3-large",
    "prompt_first": True,
    "scorer_type": "mlp",
    "scorer_mlp_hidden_size": 1024,  # which the package ignores
    "problem_type": "multi_label_classification",
    "use_calibrator": True,
    "calibrator_use_bias": True,
    "calibrator_beta_max": 3.0,
    "calibrator_hidden_size": 48,
}


def add_head(w, width, config):
    for name in ["text", "classes"]:
        w.dense(f"model.{name}_projector.linear_1", width, width, gain=1.5)
        w.dense(f"model.{name}_projector.linear_2", width, width, gain=1.5)
    w.dense("model.scorer.mlp.0", 256, 2 * width, gain=1.5)
    w.dense("model.scorer.mlp.2", 128, 256, gain=1.5)
    w.dense("model.scorer.mlp.4", 1, 128, gain=3)
    w["model.logit_scale"] = np.array(2.6592, np.float32)
    if config["use_calibrator"]:
        inner = config["calibrator_hidden_size"]
        w.norm("calibrator.text_norm", width)
        w.norm("calibrator.label_norm", width)
        w.dense("calibrator.mlp.0", inner, 4 * width + 6)
        w["calibrator.mlp.0.weight"][:, -6:] *= 5  # so that each statistic counts
        w.dense("calibrator.mlp.3", inner, inner, gain=1.5)
        w.dense("calibrator.mlp.6", 1 + config["calibrator_use_bias"], inner, gain=1.5)


def write_gliclass(folder, shape, **changes):
    tokenizer = vocabularies.deberta()
    tokenizer.add_special_tokens(MARKERS)
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    w, size = Weights(), tokenizer.get_vocab_size()
    config = V4 | {
        "encoder_config": encoders.deberta(w, shape._replace(vocabulary=size)),
        "hidden_size": shape.width,
        "vocab_size": size,
        "class_token_index": size - 3,
        "text_token_index": size - 2,
        "example_token_index": size - 1,
        **changes,
    }
    w.rename("encoder.", "model.encoder_model.")
    add_head(w, shape.width, config)
    write_json(folder / "config.json", config)
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]", "unk_token": "[UNK]"},
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    w.save(folder)
    return folder


@functools.cache
def tiny_gliclass(**changes):
    """A folder that tests share and must not change."""
    return write_gliclass(scratch("gliclass"), TINY, **changes)
