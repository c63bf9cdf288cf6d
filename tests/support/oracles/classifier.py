"""A sequence classifier's probabilities for its labels, from transformers."""

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForSequenceClassification, AutoTokenizer


class Oracle:
    def __init__(self, folder):
        self.model, loading = AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
        assert not loading["missing_keys"]
        # As shipped where there is one, since transformers 5 rebuilds DeBERTa's normalizer.
        shipped = folder / "tokenizer.json"
        self.tokenizer = (
            Tokenizer.from_file(str(shipped))
            if shipped.exists()
            else AutoTokenizer.from_pretrained(folder).backend_tokenizer
        )

    @torch.no_grad()
    def logits(self, *texts):
        """Of one text, or a pair."""
        encoded = self.tokenizer.encode(*texts)
        inputs = {"input_ids": torch.tensor([encoded.ids])}
        if self.model.config.model_type == "bert":
            inputs["token_type_ids"] = torch.tensor([encoded.type_ids])
        return self.model.eval()(**inputs).logits[0].double()

    def entailment_log_odds(self, state, hypothesis):
        labels = self.model.config.id2label
        [index] = [i for i, label in labels.items() if label.lower().startswith("entail")]
        return self.logits(state, hypothesis).softmax(0)[index].logit().item()
