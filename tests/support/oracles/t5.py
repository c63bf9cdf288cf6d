"""Answers Jev requests with Flan-T5 in transformers. Each prompt is tokenized whole."""

import torch
from support.oracles.wording import t5_prompt
from tokenizers import Tokenizer
from transformers import T5ForConditionalGeneration


class Oracle:
    def __init__(self, folder):
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.model = T5ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def prompt(self, state, question):
        return [*self.encode(t5_prompt(state, question)[0]), self.model.config.eos_token_id]

    @torch.no_grad()
    def run(self, state, question):
        ids, start = torch.tensor([self.prompt(state, question)]), torch.tensor([[0]])
        return self.model(ids, decoder_input_ids=start, output_hidden_states=True)

    def probabilities(self, state, question):
        answers = [self.encode(word)[0] for word in t5_prompt(state, question)[1]]
        return self.run(state, question).logits[0, 0, answers].softmax(0).tolist()

    def features(self, state, question):
        out = self.run(state, question)
        parts = [out.decoder_hidden_states[-1][0, 0], out.encoder_last_hidden_state[0].mean(0)]
        return torch.cat(parts).tolist()

    def answer(self, request):
        """{question id: probabilities}"""
        state, questions = request["state"], request["questions"]
        return {name: self.probabilities(state, question) for name, question in questions.items()}
