"""Tunes minilm with torch, on one thread, as the peer that bench/tuning.py runs.

It takes as many steps as umpire did, on the same rows and schedule, from a fitted head. The rules
for the head's scale and the kept step follow src/train/first_heads.c and kept_step.c.
"""

import argparse
import hashlib
import json
import random
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, AutoTokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CHECKS = 8
ADAPTER_RATE = 10  # times that of whole layers


def mark(state: str) -> str:
    """The order in which `tune` sets rows aside."""
    return hashlib.sha256(b"".join(state.encode().lower().split())).hexdigest()


def add_adapter(layer: torch.nn.Linear, rank: int) -> None:
    """LoRA, with an alpha of twice the rank."""
    down = torch.nn.Linear(layer.in_features, rank, bias=False)
    up = torch.nn.Linear(rank, layer.out_features, bias=False)
    torch.nn.init.zeros_(up.weight)
    layer.adapter = torch.nn.Sequential(down, up)
    layer.register_forward_hook(lambda _, inputs, output: output + 2 * up(down(inputs[0])))


class Classifier(torch.nn.Module):  # type: ignore[misc]
    """Takes rows by their numbers."""

    def __init__(self, texts: list[str], options: int, rank: int) -> None:
        super().__init__()
        self.texts, self.tokenizer = texts, AutoTokenizer.from_pretrained(MINILM)
        self.body = AutoModel.from_pretrained(MINILM)
        self.head = torch.nn.Linear(self.body.config.hidden_size, options)
        (self.body if rank else self.body.embeddings).requires_grad_(False)
        for layer in list(self.body.encoder.modules()):
            if rank and isinstance(layer, torch.nn.Linear):
                add_adapter(layer, rank)

    def embed(self, rows: list[int]) -> Tensor:
        texts = [self.texts[row] for row in rows]
        batch = self.tokenizer(
            texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
        )
        states = self.body(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return normalize(states.sum(1), dim=1)

    def embed_all(self, rows: list[int]) -> Tensor:
        self.eval()
        with torch.no_grad():
            return torch.cat([self.embed(rows[at : at + 32]) for at in range(0, len(rows), 32)])

    def fit_head(self, rows: list[int], targets: Tensor) -> None:
        features = self.embed_all(rows)
        solver: Any = torch.optim.LBFGS(
            self.head.parameters(), max_iter=100, line_search_fn="strong_wolfe"
        )

        def head_loss() -> Any:
            solver.zero_grad()
            loss: Any = cross_entropy(self.head(features), targets[rows], reduction="sum")
            loss = loss + 0.05 * self.head.weight.square().sum()
            loss.backward()
            return loss

        solver.step(head_loss)

    def shrink_head(self) -> float:
        scale: float = min(1, 8 * self.head.out_features**0.5 / self.head.weight.norm().item())
        self.head.weight.data *= scale
        self.head.bias.data *= scale
        return scale

    def judge(self, rows: list[int], targets: Tensor, scale: float) -> tuple[float, float]:
        """The accuracy, and the loss at the best sharpness."""
        logits = self.head(self.embed_all(rows)).detach()
        sharpened = [logits * 1.25**n for n in range(-6, 17) if 1.25**n <= 2.5 / scale]
        loss = min(cross_entropy(each, targets[rows]).item() for each in sharpened)
        return (logits.argmax(1) == targets[rows]).float().mean().item(), loss


def make_optimiser(model: Classifier, training: Any, rank: int) -> tuple[Any, Any]:
    rate, total = training["learning_rate"], training["planned_steps"]
    rising = -(-total // 10)
    layers = [weights for weights in model.body.encoder.parameters() if weights.requires_grad]
    head_rate = rate * 3 * model.head.in_features**0.5
    groups: Any = [
        {"params": layers, "lr": rate * ADAPTER_RATE if rank else rate},
        {"params": model.head.parameters(), "lr": head_rate, "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    return optimiser, torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda at: min((at + 1) / rising, (total - at) / (total - rising + 1))
    )


def tune(texts: list[str], targets: Tensor, options: int, plan: Any, rank: int) -> dict[str, float]:
    """The first rows judge, and the next ones stop the training."""
    judging, stopping, training = plan["rows"]["judge"], plan["rows"]["stop"], plan["training"]
    judge, stop = list(range(judging)), list(range(judging, judging + stopping))
    train = list(range(judging + stopping, len(texts)))
    total = training["planned_steps"]
    per_epoch = total // training["epochs"]
    shares = targets[stop].bincount() / stopping
    guessing = -torch.xlogy(shares, shares).sum().item()

    model = Classifier(texts, options, rank)
    model.fit_head(train, targets)
    optimiser, schedule = make_optimiser(model, training, rank)
    limit, scale, draw, start = float("inf"), 1.0, random.Random(0), time.process_time()
    with tempfile.NamedTemporaryFile() as kept:
        for step in range(training["steps"] + 1):
            if step == 0 or step * CHECKS // total > (step - 1) * CHECKS // total:
                _, loss = model.judge(stop, targets, scale)
                noise = max((loss / stopping) ** 0.5, 1 / stopping)
                limit = min(limit, loss + min(noise, max(0, guessing - loss) / 4))
                if loss <= limit:
                    torch.save(model.state_dict(), kept.name)
                    kept_step = step
            if step == 0:
                scale = model.shrink_head()
            if step == training["steps"]:
                break
            if (place := step % per_epoch) == 0:
                draw.shuffle(train)
            rows = train[place * len(train) // per_epoch : (place + 1) * len(train) // per_epoch]
            model.train()
            optimiser.zero_grad()
            torch.autograd.backward(cross_entropy(model.head(model.embed(rows)), targets[rows]))
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
        seconds = time.process_time() - start
        model.load_state_dict(torch.load(kept.name, mmap=True))
    accuracy, loss = model.judge(judge, targets, scale)
    figures = {"accuracy": accuracy, "loss": loss, "kept_step": kept_step, "seconds": seconds}
    return {name: round(figure, 4) for name, figure in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a set with one question, on plain texts")
    parser.add_argument("plan", type=json.loads, help="what `umpire tune --json` printed for it")
    parser.add_argument("--rank", type=int, default=0, help="of adapters; 0 trains whole layers")
    parser.add_argument("--fold", type=int, default=0, help="0 judges on the rows that umpire did")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)

    ((key, question),) = json.loads((args.folder / "questions.json").read_bytes()).items()
    rows = [json.loads(line) for line in (args.folder / "dev.jsonl").read_bytes().splitlines()]
    rows.sort(key=lambda row: mark(row["state"]))
    first = args.fold * args.plan["rows"]["judge"]
    rows = rows[first:] + rows[:first]
    options, labels = list(question["criteria"]), [row["labels"][key] for row in rows]
    targets = torch.tensor([x if isinstance(x, int) else options.index(x) for x in labels])
    texts = [row["state"] for row in rows]
    print(json.dumps(tune(texts, targets, len(options), args.plan, args.rank)))


if __name__ == "__main__":
    main()
