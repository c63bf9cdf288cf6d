"""Answers Jev choices and scores with transformers, by the scaled cosine of mean-pooled states."""

import functools

import torch
from support.samples import as_text, option_texts
from transformers import AutoModel, AutoTokenizer


class Oracle:
    def __init__(self, folder, state_prefix="", option_prefix="", scale=20):
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModel.from_pretrained(folder).eval()
        self.state_prefix, self.option_prefix, self.scale = state_prefix, option_prefix, scale
        self.vector = functools.cache(self._vector)

    @torch.no_grad()
    def _vector(self, text):
        states = self.model(self.tokenizer(text, return_tensors="pt").input_ids).last_hidden_state
        return torch.nn.functional.normalize(states[0].mean(0), dim=0).double()

    def answer(self, request):
        """{question id: probabilities}"""
        state = self.vector(self.state_prefix + as_text(request["state"]))
        answers = {}
        for name, question in request["questions"].items():
            options = [self.vector(self.option_prefix + text) for text in option_texts(question)]
            answers[name] = (self.scale * torch.stack(options) @ state).softmax(0).tolist()
        return answers
