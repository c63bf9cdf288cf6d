"""A chat model's answers by transformers, on the prompts that docs/families/chat.md gives. Each
prompt goes through the model's own template and is tokenized and run whole, sharing nothing."""

import json
import string

import torch
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedTokenizerFast

from support.oracles.wording import option_texts


class ChatOracle:
    def __init__(self, folder, **changes):
        sees = "text_config" in json.loads((folder / "config.json").read_text())
        loader = AutoModelForImageTextToText if sees else AutoModelForCausalLM
        self.model = loader.from_pretrained(folder, dtype=torch.float32, **changes)
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
