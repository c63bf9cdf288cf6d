"""What a user would run in umpire's place. Each function gives work that can be timed.

ONNX Runtime, OpenVINO and llama.cpp are handed token ids, and only llama.cpp pays for HTTP.
"""

import functools
import json
import os
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

THREADS = len(os.sched_getaffinity(0))
Request = dict[str, Any]
Work = Callable[[], object]
Feed = dict[str, Any]  # a network's inputs
Runtime = Callable[[Feed], object]
Axes = dict[str, dict[int, str]]

LAYA_INPUTS = {
    "input_ids": {0: "questions", 1: "tokens"},
    "attention_mask": {0: "questions", 1: "tokens"},
    "marker_pos": {0: "questions", 1: "options"},
    "marker_mask": {0: "questions", 1: "options"},
    "qtype": {0: "questions"},
}
NLI_INPUTS = {name: {0: "pairs", 1: "tokens"} for name in ("input_ids", "attention_mask")}

LAYA_SCRIPT = """
import json, sys, laya
request = json.load(sys.stdin)
print(laya.Agent(sys.argv[1], device="cpu").system_one(request["state"], request["questions"]))
"""


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """Written once, in a folder of its own, so that an interrupted run leaves nothing."""
    if not path.parent.exists():
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            write(draft / path.name)
            draft.rename(path.parent)
    return path


class Exports:
    """A torch network as ONNX Runtime and OpenVINO run it. The files are kept in `folder`.

    The first of `samples` is traced, and OpenVINO's int8 is quantised on them all.
    """

    def __init__(self, folder: Path, network: Any, axes: Axes, samples: Callable[[], list[Feed]]):
        self.folder, self.network, self.axes, self.samples = folder, network, axes, samples

    def _trace(self, path: Path) -> None:
        import torch

        example = tuple(map(torch.from_numpy, self.samples()[0].values()))
        with torch.enable_grad():  # without gradients Laya's head takes a path that ONNX lacks
            torch.onnx.export(
                self.network,
                example,
                path,
                input_names=list(self.axes),
                dynamic_axes=self.axes,
                opset_version=17,
                dynamo=False,
            )

    def _onnx(self, precision: str) -> Path:
        def quantise(path: Path) -> None:
            from onnxruntime.quantization import quantize_dynamic

            quantize_dynamic(self._onnx("f32"), path, op_types_to_quantize=["MatMul"])

        path = self.folder / f"onnx-{precision}/model.onnx"
        return kept(path, self._trace if precision == "f32" else quantise)

    def _convert(self, precision: str, path: Path) -> None:
        import openvino

        model = openvino.Core().read_model(self._onnx("f32"))
        if precision == "int8":
            import nncf

            samples = nncf.Dataset(self.samples())
            model = nncf.quantize(model, samples, model_type=nncf.ModelType.TRANSFORMER)
        openvino.save_model(model, path, compress_to_fp16=False)

    def onnx_runtime(self, precision: str) -> Runtime:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        session = onnxruntime.InferenceSession(self._onnx(precision), options)
        return functools.partial(session.run, None)

    def openvino(self, precision: str) -> Runtime:
        import openvino

        path = self.folder / f"openvino-{precision}/model.xml"
        kept(path, functools.partial(self._convert, precision))
        options = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32"}
        compiled: Runtime = openvino.Core().compile_model(path, "CPU", options)
        return compiled

    def runtimes(self, precision: str, avx2: bool) -> dict[str, Runtime]:
        """With `avx2`, only those that can be held to it. MLAS cannot, and it computes all of ONNX
        Runtime's products and most of OpenVINO's in f32."""
        if avx2:
            return {"OpenVINO int8": self.openvino("int8")} if precision == "int8" else {}
        return {
            f"ONNX Runtime {precision}": self.onnx_runtime(precision),
            f"OpenVINO {precision}": self.openvino(precision),
        }


class Laya:
    """The upstream package."""

    def __init__(self, folder: Path, exports: Path, requests: list[Request]) -> None:
        import laya

        self.agent = laya.Agent(str(folder), device="cpu")
        widest_first = sorted(requests, key=lambda request: -len(request["questions"]))
        self.exports = Exports(
            exports, self.agent.model, LAYA_INPUTS, lambda: list(map(self.feed, widest_first))
        )

    def torch(self, request: Request) -> Work:
        return lambda: self.agent.system_one(request["state"], request["questions"])

    def feed(self, request: Request) -> Feed:
        calls = []
        with self.agent.model.register_forward_pre_hook(lambda _, inputs: calls.append(inputs)):
            self.torch(request)()
        return {n: t.clone().numpy() for n, t in zip(LAYA_INPUTS, calls[0], strict=False)}


class ZeroShot:
    """An NLI model asked in the usual way: one pair for each label, and one for a noul."""

    TEMPLATE = "This text is about {}"  # the model card's

    def __init__(self, repository: str, exports: Path, sample: Request) -> None:
        from transformers import pipeline

        self.classify: Any = pipeline("zero-shot-classification", repository, dtype="float32")
        self.exports = Exports(
            exports, self.classify.model, NLI_INPUTS, lambda: self.feeds(sample, batched=True)
        )

    def _questions(self, request: Request) -> Iterator[tuple[list[str], str]]:
        """Each one's labels and template. A choice's descriptions are left out, which is faster."""
        for question in request["questions"].values():
            if question["type"] == "noul":
                yield [question["instructions"]], "{}"
            else:
                yield [label.replace("_", " ") for label in question["criteria"]], self.TEMPLATE

    def pipeline(self, request: Request, batched: bool) -> Work:
        return lambda: [
            self.classify(
                request["state"],
                labels,
                hypothesis_template=template,
                batch_size=len(labels) if batched else 1,
            )
            for labels, template in self._questions(request)
        ]

    def feeds(self, request: Request, batched: bool) -> list[Feed]:
        """One for each question, or for each pair."""
        groups = [list(map(form.format, labels)) for labels, form in self._questions(request)]
        if not batched:
            groups = [[hypothesis] for group in groups for hypothesis in group]
        encode = functools.partial(self.classify.tokenizer, padding=True, return_tensors="np")
        encoded = (encode([request["state"]] * len(group), group) for group in groups)
        return [{name: pairs[name] for name in NLI_INPUTS} for pairs in encoded]


def fed(runtime: Runtime, feeds: list[Feed]) -> Work:
    return lambda: [runtime(feed) for feed in feeds]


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


def llama_cpp(url: str, request: Request, tokens: int) -> Work:
    """llama-server reads so many tokens, and gives one."""

    def post(route: str, body: object) -> Any:
        headers = {"Content-Type": "application/json"}
        message = urllib.request.Request(f"{url}/{route}", json.dumps(body).encode(), headers)
        with urllib.request.urlopen(message) as response:
            return json.load(response)

    ids = post("tokenize", {"content": json.dumps(request) * 2})["tokens"][:tokens]
    body = {"prompt": ids, "n_predict": 1, "temperature": 0, "cache_prompt": False}
    return lambda: post("completion", body)
