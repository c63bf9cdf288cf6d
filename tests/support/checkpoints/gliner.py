"""Checkpoints in GLiNER2's format. Their answers mean nothing."""

import functools
import json

from support.checkpoints import encoders, vocabularies
from support.checkpoints.encoders import Shape, Weights, write_json
from support.sources import hub_folder, scratch

TINY = Shape(width=64, layers=3, heads=2, wide=128)
SMALL = Shape(width=256, layers=4, heads=4, wide=1024)
DECIDE = Shape(width=1024, layers=24, heads=16, wide=4096)
MARKERS = [
    *["[SEP_STRUCT]", "[SEP_TEXT]", "[P]", "[C]", "[E]", "[R]", "[L]"],
    *["[EXAMPLE]", "[OUTPUT]", "[DESCRIPTION]"],
]
BOUNDARY_TEMPERATURE = 1.5


def add_unread_heads(w, folder):
    """The gliner2 package also wants the heads that extract spans. This needs torch."""
    from gliner2 import AutoExtractor
    from gliner2.configuration import ExtractorConfig
    from transformers import AutoConfig, AutoTokenizer

    encoder = AutoConfig.from_pretrained(folder / "encoder_config")
    encoder.num_hidden_layers = 1
    if encoder.model_type == "modernbert":
        encoder.layer_types = encoder.layer_types[:1]
    model = AutoExtractor.from_config(
        ExtractorConfig.from_pretrained(folder),
        encoder_config=encoder,
        tokenizer=AutoTokenizer.from_pretrained(folder),
    )
    for name, tensor in model.state_dict().items():
        if not name.startswith(("encoder.", "classifier.")):
            w[name] = tensor.numpy()


def write_gliner(folder, shape, tokenizer=None, backbone="deberta", head="span", upstream=False):
    """With `upstream`, the gliner2 package loads it too."""
    if tokenizer is None:
        tokenizer = vocabularies.deberta() if backbone == "deberta" else vocabularies.byte_level()
    tokenizer.add_special_tokens(MARKERS)
    shape = shape._replace(vocabulary=tokenizer.get_vocab_size())
    w = Weights()
    write_json(folder / "encoder_config/config.json", getattr(encoders, backbone)(w, shape))
    w.dense("classifier.0", 2 * shape.width, shape.width)
    w.dense("classifier.2" if head == "span" else "classifier.3", 1, 2 * shape.width, gain=6)
    config = {"model_type": "extractor", "architecture": head, "model_name": backbone}
    if head == "boundary":
        config["boundary_head"] = {"classification_temperature": BOUNDARY_TEMPERATURE}
    write_json(folder / "config.json", config)
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]", "unk_token": "[UNK]"},
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    if upstream:
        add_unread_heads(w, folder)
    w.save(folder)
    return folder


def write_gliner_large(folder):
    """GLiNER2.5-Decide's shapes, for speed and memory. Flan-T5's pieces stand in for its own."""
    t5 = hub_folder("google/flan-t5-base", weights=False) / "tokenizer.json"
    pieces = [tuple(piece) for piece in json.loads(t5.read_text())["model"]["vocab"][3:32000]]
    pieces += [(f"[unused{i}]", -99.0) for i in range(128000 - 4 - len(pieces))]
    return write_gliner(folder, DECIDE, vocabularies.deberta(pieces), upstream=True)


@functools.cache
def tiny_gliner(backbone="deberta", head="span"):
    """A folder that tests share and must not change."""
    return write_gliner(scratch("gliner"), TINY, backbone=backbone, head=head)
