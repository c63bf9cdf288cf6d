"""Runs `umpire batch` on a seeded mixture of experts, with and without a memory limit that is a
quarter of its file. Linux only.

The limit is RLIMIT_DATA, which does not count mapped files. So the peak of resident memory is held
to it too, and the file is dropped from the page cache first.

The compute time is that of the run without a limit, with the file in the page cache. The disk time
is for the bytes that the limited run read, at the best rate at which this script reads the file."""

import argparse
import json
import mmap
import os
import random
import resource
import string
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from traffic import QUESTION, TICKETS

WIDTH, WIDE, EXPERTS, CHOSEN, HEADS = 512, 512, 128, 4, 8
Q8_0 = gguf.GGMLQuantizationType.Q8_0
READ_BYTES = 4 << 20


def add_vocabulary(writer: gguf.GGUFWriter) -> int:
    """A token for each byte, and one for each word of the tickets. Gives their number."""
    words = " ".join([*TICKETS, json.dumps(QUESTION), "A B C"]).split()
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
    starts = sorted({"▁" + word[:end] for word in words for end in range(len(word) + 1)})
    starts += list(string.ascii_letters)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(pieces + starts)
    writer.add_token_types(kinds + [gguf.TokenType.NORMAL] * len(starts))
    writer.add_token_scores([0.0] * len(pieces + starts))
    writer.add_chat_template("Q: {{ messages[0].content }} A:")
    return len(pieces + starts)


def write_model(path: Path, layers: int) -> None:
    generator = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "qwen3moe")

    def add_matrix(name: str, *shape: int) -> None:
        size = int(np.prod(shape)) // 32 * 34
        blocks = generator.bit_generator.random_raw(size // 8).view(np.uint8).reshape(-1, 34)
        blocks.view(np.float16)[:, 0] = shape[-1] ** -0.5 / 74  # the deviation of a random byte
        writer.add_tensor(f"{name}.weight", blocks.reshape(*shape[:-1], -1), raw_dtype=Q8_0)

    def add_norm(name: str, size: int) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(size, np.float32))

    writer.add_block_count(layers)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_expert_count(EXPERTS)
    writer.add_expert_used_count(CHOSEN)
    writer.add_expert_feed_forward_length(WIDE)
    table = generator.normal(0, 1, (add_vocabulary(writer), WIDTH)).astype(np.float32)
    writer.add_tensor("token_embd.weight", table)
    writer.add_tensor("output.weight", table[::-1] / np.float32(WIDTH**0.5))
    add_norm("output_norm", WIDTH)
    for at in (f"blk.{layer}." for layer in range(layers)):
        for name in ["attn_norm", "ffn_norm"]:
            add_norm(at + name, WIDTH)
        for name in ["attn_q_norm", "attn_k_norm"]:
            add_norm(at + name, WIDTH // HEADS)
        for name in ["attn_q", "attn_k", "attn_v", "attn_output"]:
            add_matrix(at + name, WIDTH, WIDTH)
        add_matrix(at + "ffn_gate_inp", EXPERTS, WIDTH)
        add_matrix(at + "ffn_gate_exps", EXPERTS, WIDE, WIDTH)
        add_matrix(at + "ffn_up_exps", EXPERTS, WIDE, WIDTH)
        add_matrix(at + "ffn_down_exps", EXPERTS, WIDTH, WIDE)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk_rate(path: Path, readers: int) -> float:
    size, descriptor = path.stat().st_size, os.open(path, os.O_RDONLY | os.O_DIRECT)

    def read_share(reader: int) -> None:
        with mmap.mmap(-1, READ_BYTES, mmap.MAP_PRIVATE) as aligned:
            for offset in range(reader * READ_BYTES, size, readers * READ_BYTES):
                os.preadv(descriptor, [aligned], offset)

    start = time.monotonic()
    with ThreadPoolExecutor(readers) as pool:
        list(pool.map(read_share, range(readers)))
    os.close(descriptor)
    return size / (time.monotonic() - start)


@dataclass
class Run:
    answers: bytes
    seconds: float
    disk_bytes: int
    peak_bytes: int


def run(command: list[str], limit: int | None = None) -> Run:
    def set_limit() -> None:
        if limit:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=set_limit) as process:
        assert process.stdout
        answers = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"umpire ended with status {status}")
    return Run(answers, time.monotonic() - start, usage.ru_inblock * 512, usage.ru_maxrss * 1024)


def write_rows(path: Path, count: int) -> None:
    words, choose = " ".join(TICKETS).split(), random.Random(0).choices
    path.write_text(
        "".join(f'{{"state": "{" ".join(choose(words, k=40))}"}}\n' for _ in range(count))
    )


def measure(folder: Path, arguments: argparse.Namespace) -> None:
    model, rows, questions = folder / "m.gguf", folder / "rows.jsonl", folder / "questions.json"
    if (writer := os.fork()) == 0:  # or its memory would count in each child's peak
        write_model(model, arguments.layers)
        os._exit(0)
    os.waitpid(writer, 0)
    questions.write_text(json.dumps({"team": QUESTION}))
    os.environ["UMPIRE_CACHE"] = str(folder / "cache")
    size = model.stat().st_size
    limit = arguments.limit_mb * 10**6 if arguments.limit_mb else size // 4
    batch = [str(arguments.umpire), "batch", "-m", str(model), "-q", str(questions), str(rows)]
    batch += ["--threads", str(arguments.threads)]
    limited_batch = [*batch, "--expert-cache-mb", str(min(limit, size // 4) * 3 // 10 // 10**6)]

    free = {}
    for count in [1, *arguments.rows]:  # the first hashes the file
        write_rows(rows, count)
        free[count] = run(batch)
    drop_from_page_cache(model)
    rate = max(disk_rate(model, readers) for readers in [1, 4, 8])
    print(f"file {size / 1e6:.0f} MB, limit {limit / 1e6:.0f} MB, disk {rate / 1e6:.0f} MB/s")
    print("rows  compute     disk  limited  ratio     read     peak  (without)  answers")
    failed = False
    for count in arguments.rows:
        write_rows(rows, count)
        drop_from_page_cache(model)
        limited, compute = run(limited_batch, limit), free[count].seconds
        disk, same = limited.disk_bytes / rate, limited.answers == free[count].answers
        ratio = limited.seconds / max(disk, compute)
        print(
            f"{count:4} {compute:6.2f} s {disk:6.2f} s {limited.seconds:6.2f} s {ratio:6.2f}",
            f"{limited.disk_bytes / 1e6:5.0f} MB {limited.peak_bytes / 1e6:5.0f} MB",
            f"({free[count].peak_bytes / 1e6:5.0f} MB)  {'same' if same else 'DIFFERENT'}",
        )
        failed |= not same or ratio > 1.5 or limited.peak_bytes > limit or limited.disk_bytes == 0
    if failed:
        raise SystemExit("that misses the goal: the same answers, within the limit and 1.5 times")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--umpire", default=Path(__file__).parents[1] / "build/umpire")
    options.add_argument("--folder", default="/var/tmp", help="on the disk to measure")
    options.add_argument("--layers", type=int, default=16, help="of 108 MB each")
    options.add_argument("--limit-mb", type=int, help="in place of a quarter of the file")
    options.add_argument("--rows", type=int, nargs="+", default=[8, 128])
    options.add_argument("--threads", type=int, default=2)
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        measure(Path(folder), arguments)


if __name__ == "__main__":
    main()
