"""Small, seeded sentence-transformers folders. Texts that share words come out close."""

import functools

from support.checkpoints import vocabularies
from support.checkpoints.encoders import Shape, Weights, bert, write_json
from support.sources import scratch

TINY = Shape(width=64, layers=2, heads=2, wide=128)


def write_embed(folder, model_type="bert", pooling="mean", prompts=None, lower_case=False):
    w = Weights()
    write_json(folder / "config.json", bert(w, TINY, model_type))
    w.save(folder)
    tokenizer = vocabularies.word_piece() if model_type == "bert" else vocabularies.xlm_roberta()
    tokenizer.save(str(folder / "tokenizer.json"))
    modules = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    write_json(
        folder / "modules.json",
        [{"path": at, "type": f"sentence_transformers.models.{m}"} for at, m in modules.items()],
    )
    write_json(
        folder / "1_Pooling/config.json",
        {"pooling_mode_cls_token": pooling == "cls", "pooling_mode_mean_tokens": pooling == "mean"},
    )
    write_json(
        folder / "sentence_bert_config.json", {"max_seq_length": 256, "do_lower_case": lower_case}
    )
    if prompts:
        write_json(folder / "config_sentence_transformers.json", {"prompts": prompts})
    return folder


@functools.cache
def tiny_embed():
    """A folder that tests share and must not change."""
    return write_embed(scratch("embed"))
