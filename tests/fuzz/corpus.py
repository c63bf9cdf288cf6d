"""Small valid inputs for each fuzz target. usage: corpus.py TARGET FOLDER"""

import base64
import json
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

QUESTIONS = {
    "desk": {"type": "choice", "criteria": {"billing": "refunds", "tech": None}},
    "stars": {
        "type": "score",
        "instructions": {"rate": [1.5, True]},
        "criteria": ["low", ["high"]],
    },
    "spam": {
        "type": "noul",
        "instructions": "Spam?",
        "criteria": {"true": "ads"},
        "x_umpire": {"yes_above": 0.9, "no_below": 0.1, "combine": "any"},
    },
}
REQUEST = {"model": "jev-latest", "state": "Café\n\0😀", "questions": QUESTIONS}


def dumps(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def request() -> Iterator[bytes]:
    options = {"min_confidence": 0.8, "long_state": "windows", "language": "en"}
    yield dumps(REQUEST)
    yield dumps(REQUEST | {"state": {"a": [1e-7, -3, None]}, "x_umpire": options})
    yield dumps({"model": "m", "states": ["a", {"b": 2}, 3], "questions": QUESTIONS})
    yield b'{"states":["ok","half \\ud83d",{"x":NaN}],"questions":%s}' % dumps(QUESTIONS)


def safetensors() -> Iterator[bytes]:
    for dtype, size in [("F32", 4), ("F16", 2), ("BF16", 2), ("I64", 8)]:
        header = dumps(
            {
                "__metadata__": {"format": "pt"},
                "w": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]},
                "b": {"dtype": dtype, "shape": [], "data_offsets": [6 * size, 7 * size]},
            }
        )
        yield struct.pack("<Q", len(header)) + header + bytes(range(7 * size))


def gguf_value(value: Any) -> tuple[int, bytes]:
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        items = [gguf_value(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(i[1] for i in items)
    kind, layout = {bool: (7, "<?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(layout, value)


def gguf() -> Iterator[bytes]:
    pieces = {
        "tokens": ["<unk>", "<s>", "a", "b", "ab", "<0x0A>"],
        "token_type": [2, 3, 1, 1, 4, 6],
    }
    tokenizers: list[dict[str, Any]] = [
        {"model": "gpt2", "pre": "llama-bpe", "merges": ["a b"], **pieces},
        {
            "model": "llama",
            "scores": [0.0, 0.0, -1.0, -2.0, -3.0, 0.0],
            "add_space_prefix": True,
            **pieces,
        },
    ]
    for index, kind in enumerate([0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 30]):
        keys = {f"tokenizer.ggml.{key}": value for key, value in tokenizers[index % 2].items()}
        keys |= {"general.alignment": 32, "nested": [[1], [2]]}
        head = b"GGUF" + struct.pack("<IQQ", 3, 1, len(keys))
        for key, value in keys.items():
            value_type, encoded = gguf_value(value)
            head += gguf_value(key)[1] + struct.pack("<I", value_type) + encoded
        head += gguf_value("w")[1] + struct.pack(
            "<IQQIQ", 2, 256 if 12 <= kind <= 14 else 32, 1, kind, 0
        )
        yield head + bytes(-len(head) % 32) + bytes(range(224))


def charsmap() -> str:
    """Replaces U+0001 with "b"."""
    units = [0, 2 << 10 | 0x100 | 1, 0, 0x80000000]
    return base64.b64encode(struct.pack("<5I", 16, *units) + b"b\0").decode()


def tokenizer() -> Iterator[bytes]:
    pieces = ["<unk>", "<s>", "a", "b", "ab", "▁", "Ġ", "##b", "<", "s>", "<0x0A>"]
    vocab = {piece: index for index, piece in enumerate(pieces)}
    added = [
        {"id": 1, "content": "<s>", "special": True, "lstrip": True, "rstrip": True},
        {"id": 11, "content": "ba", "normalized": True, "single_word": True},
    ]
    bpe = {"type": "BPE", "vocab": vocab, "merges": ["a b", ["<", "s>"]], "unk_token": "<unk>"}
    unigram = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.5] for piece in pieces]}
    wordpiece = {"type": "WordPiece", "vocab": vocab, "unk_token": "<unk>"}
    split = {"type": "Split", "pattern": {"Regex": r"\p{L}+|\s+(?!\S)"}, "behavior": "Isolated"}
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    precompiled = {"type": "Precompiled", "precompiled_charsmap": charsmap()}
    pipelines: list[tuple[Any, list[Any], list[Any]]] = [
        (bpe | {"ignore_merges": True}, ["NFC"], [split, "Digits", "ByteLevel"]),
        (
            bpe | {"byte_fallback": True, "fuse_unk": True},
            [{"type": "Prepend", "prepend": "▁"}, replace],
            [],
        ),
        (unigram, [precompiled, "NFKC", "Strip"], ["WhitespaceSplit", metaspace]),
        (wordpiece, ["BertNormalizer", "StripAccents"], ["BertPreTokenizer", "Whitespace"]),
    ]

    def sequence(key: str, steps: list[Any]) -> dict[str, Any]:
        return {"type": "Sequence", key: [{"type": s} if isinstance(s, str) else s for s in steps]}

    for model, normalizers, splitters in pipelines:
        file = {
            "added_tokens": added,
            "normalizer": sequence("normalizers", normalizers),
            "pre_tokenizer": sequence("pretokenizers", splitters),
            "model": model,
        }
        yield dumps(file) + "\0ab <s> ba  abb\x01 e\u0301\ufdfa 订12İ\n".encode()


def template() -> Iterator[bytes]:
    yield b"{% for m in messages %}<{{ m['role'] }}>{{ m.content | trim }}{% endfor %}"
    yield b"{%- set s = namespace(n=0) -%}{# c #}{% if messages[0].role == 'a' %}b{% endif %}"
    yield b"{{ 'a' ~ messages[1:] | length if add_generation_prompt is defined else 'b' + 'c' }}"


def calibration() -> Iterator[bytes]:
    model = {"name": "m", "family": "chat", "weights": "ab", "prompt_version": 1, "variant": ""}
    model |= {"precision": "int16", "features": 2, "readouts": ["letters", "likelihood"]}
    view = {"readout": "letters", "scale": 1.5, "bias": [0.1, -0.1]}
    head = view | {"feature_weights": [[1, 2], [3, 4]], "field_weights": [[1], [-1]]}
    for count in [1, 2]:
        choice = {
            "id": "desk",
            "type": "choice",
            "options": [{"name": "billing", "description": {"a": 1}}, {"name": "tech"}],
            "state_fields": [{"path": ["diff", "share"], "least": -1, "most": 9, "typical": 2}],
            "views": [head, view][:count],
            "pool": {"share": 0.3, "power": 2},
            "thresholds": {"min_confidence": 0.7},
        }
        noul = {
            "type": "noul",
            "instructions": "Spam?",
            "combine": "any",
            "options": [{"name": "false"}, {"name": "true"}],
            "views": [view, None][:count],
            "thresholds": {"yes_above": 0.9, "no_below": "unreachable"},
        }
        file = {"format": "umpire-calibration", "version": 1, "models": [model] * count}
        yield dumps(file | {"questions": [choice, noul], "fitted_states": ["0123456789ab"]})

        worded = {key: model[key] for key in model if key != "prompt_version"} | {"wording": "1"}
        words = {"fields": [{"path": []}, {"path": ["title"]}], "terms": [7, 524288]}
        words |= {"rarities": [1, 2], "unknown_rarity": 3, "weights": [[1, 2], [3, 4]]}
        rich = choice | {
            "words": words,
            "views": [head | {"word_scale": 2, "scarce_scale": 1, "scarce_handicap": 1}] * count,
            "scarce": ["tech"],
            "long_states": {"read": "all", "combine": "any"},
            "familiar": {"limit": 3, "distance": {"mean": 1, "spread": 2}, "centre": [0, 1]},
        }
        own = noul | {"models": [worded | {"weights": "cd"}] * count}
        file |= {"version": 2, "text_format": "auto", "models": [worded] * count}
        yield dumps(file | {"questions": [rich, own]})


def rows() -> Iterator[bytes]:
    answers = {
        "desk": {
            "type": "choice",
            "choice": "tech",
            "probabilities": {"billing": 0.2, "tech": 0.8},
        },
        "stars": {"type": "score", "score": 0.7, "probabilities": {"0": 0.3, "1": 0.7}},
        "spam": {"type": "noul", "noul": 0.1},
    }
    yield dumps({"state": {"a": 1}, "labels": {"desk": "tech", "stars": 1, "spam": True}}) + b"\n"
    yield dumps({"request": REQUEST, "response": {"model": "m", "answers": answers}}) + b"\n"
    yield b'text,desk,stars,spam\n"a, ""b""\nc",billing,high,yes\nd,,0,FALSE\n'
    yield '\ufeffExport\r\n\r\nText;Desk;Stars;Spam\r\n"é";Tech;low;1\r\n;;;\r\n'.encode()
    yield b"body\tdesk\tstars\tspam\rx\tbilling\t1\tno\r"
    yield b'n\ttext\tdesk\n1\t"a\ttech\n2\tb"\ttech\n3\t"c" d\ttech\n'
    yield b"Text\nn,text,desk,desk\n1,a\n\nb c,tech,x\n2,d,,billing\n"
    yield b'[{"Text": "a\\"]", "desk": ["tech"]},\n null, {"text": "\\ud83d"}]\n{\n"body": "b"}'
    yield b'```json\n[\n // a\n {"body": "b", "label": []}\n]\n```'
    yield "text,desk\r\n😀,tech\r\n".encode("utf-16")


def clean_state() -> Iterator[bytes]:
    yield (
        b'<html><!-- a b c --><style>p{}</style><ol><li title="a b c">x &amp; <b hidden>y</b></ol>'
        b'<![endif]><pre>a\n b</pre><td style="font-size:0"><blockquote type="cite">z</blockquote>'
    )
    yield b"Hi.\n\nRegards,\nKim\n-- \nShop\n\nOn 3 Mar, Kim <k@example.com>\nwrote:\n> Old\n"
    yield b"Hi.\n\nTo unsubscribe, ask.\n____\nFrom: Kim\nSent: today\nSubject: x\n\nOld"
    yield (
        b"From: a@example.com\nSubject: =?gbk?B?xOM=?=\n =?utf-8?Q?a_=C3?=\n"
        b'Content-Type: multipart/alternative; boundary="b"\n\n--b\n'
        b"Content-Transfer-Encoding: quoted-printable\n\nCaf=E9=\ns\n--b\n"
        b"Content-Type: text/html; charset=utf-16\nContent-Transfer-Encoding: base64\n\n"
        b"//48AHAAPgBhAA==\n--b--\n"
    )
    yield "Die Rech\u200bnung ist falsch 👩🏽\u200d💻 1\ufe0f\u20e3 🇫🇮".encode()


def statement() -> Iterator[bytes]:
    yield b"Does the reply mention a fee, a late refund or a bill?"
    yield "Isn’t the tone of it rude, or not? Answer yes if there are any typos.".encode()
    yield b"is spam, junk, or a scam"


def tuned() -> Iterator[bytes]:
    yield (Path(__file__).parents[1] / "release/tuned-1/tuned.json").read_bytes()


TARGETS: dict[str, Callable[[], Iterator[bytes]]] = {
    make.__name__: make
    for make in [request, safetensors, gguf, tokenizer, template, calibration, rows, clean_state]
    + [statement, tuned]
}

if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[sys.argv[1]]()):
        (folder / f"seed-{number}").write_bytes(seed)
