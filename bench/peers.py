"""What a user would run in umpire's place. Each function gives work that can be timed.

ONNX Runtime, OpenVINO and llama.cpp are handed token ids, and no peer pays for HTTP.
"""

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

THREADS = len(os.sched_getaffinity(0))
Request = dict[str, Any]
Work = Callable[[], object]

LAYA_INPUTS = {
    "input_ids": {0: "questions", 1: "tokens"},
    "attention_mask": {0: "questions", 1: "tokens"},
    "marker_pos": {0: "questions", 1: "options"},
    "marker_mask": {0: "questions", 1: "options"},
    "qtype": {0: "questions"},
}

LAYA_SCRIPT = """
import json, sys, laya
request = json.load(sys.stdin)
print(laya.Agent(sys.argv[1], device="cpu").system_one(request["state"], request["questions"]))
"""


class Laya:
    """The upstream package, and its network exported to `exports`, where it is kept."""

    def __init__(self, folder: Path, exports: Path, requests: list[Request]) -> None:
        import laya

        self.agent = laya.Agent(str(folder), device="cpu")
        self.exports, self.requests = exports, requests
        self.sessions: dict[str, Any] = {}
        exports.mkdir(parents=True, exist_ok=True)

    def torch(self, request: Request) -> Work:
        return lambda: self.agent.system_one(request["state"], request["questions"])

    def _tensors(self, request: Request) -> tuple[Any, ...]:
        calls = []
        with self.agent.model.register_forward_pre_hook(lambda _, inputs: calls.append(inputs)):
            self.torch(request)()
        return tuple(tensor.clone() for tensor in calls[0])

    def _feed(self, request: Request) -> dict[str, Any]:
        return {n: t.numpy() for n, t in zip(LAYA_INPUTS, self._tensors(request), strict=False)}

    def _onnx(self) -> Path:
        import torch

        path = self.exports / "f32.onnx"
        if not path.exists():
            example = self._tensors(max(self.requests, key=lambda r: len(r["questions"])))
            with torch.enable_grad():  # without gradients the head takes a path that ONNX lacks
                torch.onnx.export(
                    self.agent.model,
                    example[: len(LAYA_INPUTS)],
                    path,
                    input_names=list(LAYA_INPUTS),
                    dynamic_axes=LAYA_INPUTS,
                    opset_version=17,
                    dynamo=False,
                )
        return path

    def onnx_runtime(self, request: Request, precision: str) -> Work:
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        path = self.exports / f"{precision}.onnx"
        if path.name not in self.sessions:
            exact = self._onnx()
            if not path.exists():
                quantize_dynamic(exact, path, op_types_to_quantize=["MatMul"])
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = THREADS
            self.sessions[path.name] = onnxruntime.InferenceSession(path, options)
        return functools.partial(self.sessions[path.name].run, None, self._feed(request))

    def openvino(self, request: Request, precision: str) -> Work:
        import nncf
        import openvino

        core = openvino.Core()
        path = self._onnx() if precision == "f32" else self.exports / "int8.xml"
        if precision not in self.sessions:
            if not path.exists():
                samples = nncf.Dataset([self._feed(sample) for sample in self.requests])
                kind = nncf.ModelType.TRANSFORMER
                model = nncf.quantize(core.read_model(self._onnx()), samples, model_type=kind)
                openvino.save_model(model, path, compress_to_fp16=False)
            options = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32"}
            self.sessions[precision] = core.compile_model(path, "CPU", options)
        return functools.partial(self.sessions[precision], self._feed(request))


def options_of(question: dict[str, Any]) -> dict[str, str | None]:
    if question["type"] == "noul":
        return {"yes": None, "no": None}
    criteria = question["criteria"]
    return criteria if isinstance(criteria, dict) else {str(i): t for i, t in enumerate(criteria)}


def gliner(folder: Path, request: Request, joint: bool) -> Work:
    """One sequence for each question, as umpire's default, or all in one."""
    from gliner2 import AutoExtractor

    model = AutoExtractor.from_pretrained(str(folder)).eval()
    schemas = [model.create_schema() for _ in range(1 if joint else len(request["questions"]))]
    for i, (name, question) in enumerate(request["questions"].items()):
        options = options_of(question)
        schemas[0 if joint else i].classification(
            name if joint else "answer",
            list(options),
            prompt=question["instructions"],
            label_descriptions={label: text for label, text in options.items() if text},
        )
    return lambda: [model.extract(request["state"], schema) for schema in schemas]


def t5_prompt(state: str, question: dict[str, Any]) -> str:
    if question["type"] == "noul":
        ask = "Based on the above text, what's the best answer to this question:"
        return f"{state} {ask} {question['instructions']} OPTIONS: - no - yes"
    named = question["type"] == "choice"
    texts = (f"{name}: {text}" if named else text for name, text in options_of(question).items())
    lines = " ".join(f"{chr(ord('A') + i)}. {text}" for i, text in enumerate(texts))
    return f"{state} {question['instructions']} Options: {lines} Answer:"


def t5(repository: str, request: Request) -> Work:
    """All questions in one batch: the encoder, and one step of the decoder."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repository)
    model = AutoModelForSeq2SeqLM.from_pretrained(repository).eval()
    prompts = [t5_prompt(request["state"], q) for q in request["questions"].values()]
    starts = torch.zeros(len(prompts), 1, dtype=torch.long)

    def work() -> object:
        with torch.inference_mode():
            batch = tokenizer(prompts, padding=True, return_tensors="pt")
            return model(**batch, decoder_input_ids=starts, use_cache=False).logits

    return work


def embedding(repository: str, request: Request) -> Work:
    """The state alone, since the options' vectors can be kept."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repository)
    model = AutoModel.from_pretrained(repository).eval()

    def work() -> object:
        with torch.inference_mode():
            states = model(**tokenizer(request["state"], return_tensors="pt")).last_hidden_state
            return states.mean(1)

    return work


def llama_cpp(path: Path, request: Request, tokens: int) -> Work:
    from llama_cpp import Llama

    threads = {"n_threads": THREADS, "n_threads_batch": THREADS}
    model = Llama(str(path), n_ctx=512, flash_attn=True, verbose=False, **threads)
    ids = model.tokenize(json.dumps(request).encode() * 2)[:tokens]

    def work() -> None:
        model.reset()
        model.eval(ids)

    return work
