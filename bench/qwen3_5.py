#!/usr/bin/env python3
"""Times a ticket on a seeded GGUF of Qwen3.5-0.8B's shapes, in umpire and in llama-server.

llama.cpp is timed in two ways. It is given the prompts that umpire scores, in the quicker of one
request and several. And it is given one prompt with as many tokens as umpire computes, which is
the least that it could do if it shared the state as umpire does. The file, 0.8 GB, is kept in
.cache/speed; the first run makes it, and so does one with `--turns 0`, which times nothing.

llama-server is the one on the PATH, or else conda-forge's. That build leaves its products to MKL
and has no AVX of its own, so expect one that was compiled for this CPU to be faster.
"""

import argparse
import json
import shutil
import sys
import urllib.request
from importlib import import_module
from pathlib import Path

import peers
from accuracy import ROOT, print_header
from peers import Request, Work
from speed import Bench, report_best

BEFORE, AFTER = "<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
SHAPES = {
    "vocab_size": 248320,
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 6,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "rope_parameters": {
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_section": [11, 11, 10],
    },
}


def write_model(path: Path, quantisation: str) -> None:
    """With SmolLM2's tokenizer, so that English takes about as many tokens as it should."""
    from tokenizers import Tokenizer

    llama = import_module("support.llama_cpp")
    folder = import_module("support.checkpoints.chat").write_chat("qwen3_5_text", **SHAPES)
    smollm2 = import_module("support.sources").hub_folder(llama.SMOLLM2, weights=False)
    tokenizer = Tokenizer.from_file(str(smollm2 / "tokenizer.json"))
    tokenizer.add_special_tokens(["<think>", "</think>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    template = {"chat_template": BEFORE + "{{ messages[0].content }}" + AFTER + "\n"}
    (folder / "tokenizer_config.json").write_text(json.dumps(template))
    whole = import_module("support.checkpoints.chat_gguf").write_gguf(folder, folder / "f32.gguf")
    shutil.move(llama.quantise(whole, quantisation), path)


def prompts_of(request: Request) -> list[str]:
    """As the `letters` readout words them, with a choice listed forwards and backwards."""
    wording, samples = import_module("support.oracles.wording"), import_module("support.samples")
    prompts = []
    for question in request["questions"].values():
        if question["type"] == "noul":
            endings = [wording.noul_text(question)]
        else:
            options = samples.option_texts(question)
            orders = [options, options[::-1]] if question["type"] == "choice" else [options]
            endings = [wording.lettered_text(order) for order in orders]
        opening = f"{BEFORE}{request['state']}\n\n{question['instructions']}"
        prompts += [opening + ending + AFTER for ending in endings]
    return prompts


def completions(url: str, groups: list[list[str]]) -> Work:
    """One request for each group of prompts, for the probabilities of the next token."""

    def work() -> None:
        for group in groups:
            body = {"prompt": group, "n_predict": 1, "n_probs": 20, "cache_prompt": False}
            with urllib.request.urlopen(f"{url}/completion", json.dumps(body).encode()) as reply:
                reply.read()

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="hold umpire to AVX2")
    parser.add_argument("--quantisation", default="Q8_0", help="as llama-quantize names it")
    parser.add_argument("--requests", type=Path, default=ROOT / "bench/requests.json")
    parser.add_argument("--umpire", type=Path, default=ROOT / "build/umpire")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache/speed")
    args = parser.parse_args()

    sys.path.append(str(ROOT / "tests"))  # for the checkpoints' writers
    path = peers.kept(
        args.cache / f"qwen3.5-{args.quantisation}/0.8b.gguf",
        lambda path: write_model(path, args.quantisation),
    )
    bench = Bench(args)
    request = bench.requests["ticket"]
    prompts, threads = prompts_of(request), str(peers.THREADS)
    flags = ["-t", threads, "-tb", threads, "-np", str(len(prompts)), "-c", "2048"]
    flags += ["--ctx-checkpoints", "0", "--cache-ram", "0"]  # it would copy states that go unused
    with (
        bench.serve(path, "int8") as int8,
        bench.serve(path, "int16") as int16,
        import_module("support.llama_cpp").llama_server(path, *flags) as url,
    ):
        tokens = int8.tokens(request)
        same = {
            "llama.cpp, the prompts at once": completions(url, [prompts]),
            "llama.cpp, the prompts in turn": completions(url, [[prompt] for prompt in prompts]),
        }
        least = {"llama.cpp, as many tokens": peers.llama_cpp(url, request, tokens)}
        ours = {"int8": int8.work(request), "int16": int16.work(request)}
        times = bench.race("ticket", ours | same | least)
    print_header("work", "umpire", "peer", "its figure", "ratio")
    for precision in ours:
        for theirs in (same, least):
            title = f"Qwen3.5-0.8B {args.quantisation}, ticket, {tokens} tokens, {precision}"
            report_best(title, times, precision, list(theirs))


if __name__ == "__main__":
    main()
