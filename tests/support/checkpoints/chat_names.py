"""What each decoder's tensors are called in its published folders, where not as in Llama's."""

LLAMA_NAMES = {
    "prefix": "model.",
    "layers": "layers",
    "embeddings": "embed_tokens",
    "final_norm": "norm",
    "output": "lm_head",
    "norms": ["input_layernorm", "post_attention_layernorm"],
    "attention": "self_attn.",
    "attention_out": "o_proj",
    "feed_forward": ["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"],
}
GPT_NAMES = {"prefix": "transformer.", "layers": "h", "embeddings": "wte", "final_norm": "ln_f"}
NEOX_NAMES = {
    "qkv": "query_key_value",
    "attention_out": "dense",
    "feed_forward": ["mlp.dense_h_to_4h", "mlp.dense_4h_to_h"],
}
LFM_NAMES = {
    "final_norm": "embedding_norm",
    "norms": ["operator_norm", "ffn_norm"],
    "feed_forward": ["feed_forward.w1", "feed_forward.w3", "feed_forward.w2"],
}
NAMES = {
    "gpt2": {
        **GPT_NAMES,
        "prefix": "",
        "positions": "wpe",
        "norms": ["ln_1", "ln_2"],
        "attention": "attn.",
        "qkv": "c_attn",
        "attention_out": "c_proj",
        "feed_forward": ["mlp.c_fc", "mlp.c_proj"],
    },
    "gpt_neox": {
        **NEOX_NAMES,
        "prefix": "gpt_neox.",
        "embeddings": "embed_in",
        "final_norm": "final_layer_norm",
        "output": "embed_out",
        "attention": "attention.",
    },
    "gptj": {
        **GPT_NAMES,
        "norms": ["ln_1"],
        "attention": "attn.",
        "attention_out": "out_proj",
        "feed_forward": ["mlp.fc_in", "mlp.fc_out"],
    },
    "opt": {
        "prefix": "model.decoder.",
        "positions": "embed_positions",
        "final_norm": "final_layer_norm",
        "norms": ["self_attn_layer_norm", "final_layer_norm"],
        "attention_out": "out_proj",
        "feed_forward": ["fc1", "fc2"],
    },
    "falcon": {
        **GPT_NAMES,
        **NEOX_NAMES,
        "embeddings": "word_embeddings",
        "attention": "self_attention.",
    },
    "phi": {
        "final_norm": "final_layernorm",
        "norms": ["input_layernorm"],
        "attention_out": "dense",
        "feed_forward": ["mlp.fc1", "mlp.fc2"],
    },
    "phi3": {"qkv": "qkv_proj", "feed_forward": ["mlp.gate_up_proj", "mlp.down_proj"]},
    "lfm2": LFM_NAMES | {"attention_out": "out_proj"},
    "lfm3": LFM_NAMES,
}
