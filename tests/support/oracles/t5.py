"""Flan-T5's answers by transformers, on the prompts that docs/families/t5.md gives."""

import string

import torch
from transformers import PreTrainedTokenizerFast, T5ForConditionalGeneration

from support.oracles.wording import option_texts


def prompt(state, question):
    """The text, and the words that answer it."""
    if question["type"] != "noul":
        options = dict(zip(string.ascii_uppercase, option_texts(question), strict=False))
        lines = " ".join(f"{letter}. {text}" for letter, text in options.items())
        return f"{state} {question['instructions']} Options: {lines} Answer:", list(options)
    return "", ["no", "yes"]


class T5Oracle:
    def __init__(self, folder, **changes):
        self.tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
        self.model = T5ForConditionalGeneration.from_pretrained(
            folder, dtype=torch.float32, **changes
        )

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    @torch.no_grad()
    def probabilities(self, state, question):
        text, answers = prompt(state, question)
        ids = torch.tensor([[*self.encode(text), self.model.config.eos_token_id]])
        logits = self.model(ids, decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
        return logits[[self.encode(word)[0] for word in answers]].softmax(0).tolist()
