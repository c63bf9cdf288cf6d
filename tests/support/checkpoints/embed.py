"""Small, seeded sentence-transformers folders. Texts that share words come out close."""

import functools

from safetensors.numpy import load_file
from support.checkpoints import vocabularies
from support.checkpoints.encoders import Shape, Weights, body, write_json
from support.sources import scratch

TINY = Shape(width=64, layers=2, heads=2, wide=128)


def write_bare_encoder(folder, model_type="bert", prefix=""):
    w = Weights()
    write_json(folder / "config.json", body(w, TINY, model_type))
    w.rename("", prefix)
    w.save(folder)
    tokenizer = vocabularies.for_encoder(model_type)
    tokenizer.post_processor = None
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def with_gamma_and_beta(folder):
    """Gives the norms the names that BERT's own checkpoints have."""
    w = Weights()
    for name, values in load_file(folder / "model.safetensors").items():
        w[name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")] = values
    w.save(folder)
    return folder


def write_embed(
    folder, model_type="bert", pooling="mean", prompts=None, lower_case=False, prefix=""
):
    write_bare_encoder(folder, model_type, prefix)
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
