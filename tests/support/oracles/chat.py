"""Answers Jev requests with a chat model in transformers or llama.cpp. Each prompt goes through the
model's own template, and is tokenized and run whole."""

import functools
import json
import string
import urllib.request

import gguf
import torch
from support.checkpoints.chat_gguf import gguf_name
from support.oracles.wording import lettered_text, likelihood_parts, noul_text
from support.samples import as_text, instructions, option_texts
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedTokenizerFast


class Scorer:
    """A subclass has predict(ids, last): the next token's log-probabilities at the last few."""

    def __init__(self, folder):
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)

    def prompt(self, state, question, rest):
        message = f"{as_text(state)}\n\n{instructions(question)}{rest}"
        if not self.tokenizer.chat_template:
            return f"<|endoftext|>Text:\n{message}\nAnswer:\n"
        return self.tokenizer.apply_chat_template(
            [{"role": "user", "content": message}], add_generation_prompt=True, tokenize=False
        )

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def first_word(self, prompt, answers):
        predicted, vocabulary = self.predict(self.encode(prompt), 1)[0], self.tokenizer.get_vocab()
        totals = []
        for word in answers:
            pieces = {space + form for space in ["", "Ġ"] for form in [word, word.capitalize()]}
            totals.append(
                predicted[[vocabulary[p] for p in pieces if p in vocabulary]].logsumexp(0)
            )
        return torch.stack(totals)

    def letters(self, state, question):
        if question["type"] == "noul":
            return self.first_word(self.prompt(state, question, noul_text(question)), ["no", "yes"])
        options = option_texts(question)
        letters = string.ascii_uppercase[: len(options)]
        forward = self.first_word(self.prompt(state, question, lettered_text(options)), letters)
        if question["type"] == "score":
            return forward
        prompt = self.prompt(state, question, lettered_text(options[::-1]))
        return (forward + self.first_word(prompt, letters).flip(0)) / 2

    def names(self, state, question):
        rest, opening, names = likelihood_parts(question)
        prompt, totals = self.prompt(state, question, rest) + opening, []
        for name in names:
            ids = self.encode(f"{prompt} {name}")
            length = len(ids) - len(self.encode(prompt))
            totals.append(self.predict(ids[:-1], length)[range(length), ids[-length:]].sum())
        return torch.stack(totals)

    def likelihood(self, state, question):
        return self.names(state, question) - self.names("N/A", question)

    def answer(self, request, readout):
        """{question id: probabilities}"""
        return {
            name: getattr(self, readout)(request["state"], question).softmax(0).tolist()
            for name, question in request["questions"].items()
        }


class Oracle(Scorer):
    def __init__(self, folder):
        super().__init__(folder)
        sees = "text_config" in json.loads((folder / "config.json").read_text())
        loader = AutoModelForImageTextToText if sees else AutoModelForCausalLM
        self.model = loader.from_pretrained(folder, dtype=torch.float32)

    @torch.no_grad()
    def predict(self, ids, last):
        logits = self.model(torch.tensor([ids]), use_cache=False, logits_to_keep=last).logits
        return logits[0].double().log_softmax(-1)

    @torch.no_grad()
    def take_llama_weights(self, path):
        """Those of a Llama's GGUF, as the gguf package decodes them."""
        tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
        for name, weight in self.model.named_parameters():
            tensor = tensors[gguf_name("llama", name)]
            values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
            if "q_proj" in name or "k_proj" in name:
                pairs = values.reshape(-1, self.model.config.head_dim // 2, 2, weight.shape[1])
                values = pairs.swapaxes(1, 2)
            weight.copy_(values.reshape(weight.shape))


class LlamaCppOracle(Scorer):
    def __init__(self, folder, url):
        super().__init__(folder)
        self.url = url
        self.size = json.loads((folder / "config.json").read_text())["vocab_size"]
        self.predict_next = functools.cache(self._predict_next)

    def _predict_next(self, ids):
        asked = {"prompt": ids, "n_predict": 1, "n_probs": self.size, "temperature": 0}
        asked["logit_bias"] = [[self.encode("a")[0], 1000]]  # half a character would be withheld
        with urllib.request.urlopen(f"{self.url}/completion", json.dumps(asked).encode()) as reply:
            listed = json.load(reply)["completion_probabilities"][0]["top_logprobs"]
        found = {token["id"]: token["logprob"] for token in listed}
        return torch.tensor([found[i] for i in range(self.size)])

    def predict(self, ids, last):
        ends = range(len(ids) - last + 1, len(ids) + 1)
        return torch.stack([self.predict_next(tuple(ids[:end])) for end in ends])
