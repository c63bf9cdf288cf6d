"""A chat model is prompted as its own template says, or not at all."""

import datetime
import functools
import json
import random
import subprocess

import pytest
from support.checkpoints.chat import CHATML, tiny_chat, write_chat
from support.checkpoints.chat_gguf import write_gguf
from support.families import edited, refusal, report, run_family
from support.program import ROOT, probe
from support.samples import request_about
from tokenizers import Tokenizer

FORMATS = json.loads((ROOT / "models/chat-formats.json").read_text("utf-8"))
MESSAGE = "{{ messages[0].content }}"


def markup(model, **settings):
    """What comes before the state, and after the question."""
    decode = Tokenizer.from_file(str(tiny_chat() / "tokenizer.json")).decode
    sequences = report(model, request_about("@", "leaving"), readout="letters", **settings)
    root, branch = (decode(s["ids"], skip_special_tokens=False) for s in sequences["sequences"])
    return root.removesuffix("@"), branch.partition("yes or no only.")[2]


def format_name(model):
    done = subprocess.run([probe("family"), model, "{}"], input=b"state\n", capture_output=True)
    return json.loads(done.stdout)["chat_format"]


def with_template(template, architecture="llama", **keys):
    return edited(tiny_chat(architecture), "tokenizer_config.json", chat_template=template, **keys)


@functools.cache
def spare_folder():
    return write_chat("llama")


def holding(template):
    (spare_folder() / "chat_template.jinja").write_bytes(template.encode())
    return spare_folder()


def around(before, after):
    return MESSAGE.join("{{ " + json.dumps(text) + " }}" for text in [before, after])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<|user|>\n", "\n<|assistant|>\n"),  # Tülu 3, which has Zephyr's tags
        ("<|im_start|>user<|im_sep|>", "<|im_end|><|im_start|>assistant<|im_sep|>"),  # Phi-4
        ("<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n", "<|im_end|>\n"),
        ("### Instruction:\n", "\n\n### Response:\n"),
    ],
)
def test_a_template_that_resembles_a_known_one_is_not_taken_for_it(before, after):
    folder = holding("{# eos_token #}" + around(before, after))
    assert markup(folder) == (before, after)
    assert format_name(folder) == "template"


@pytest.mark.parametrize("row", FORMATS[:-1], ids=lambda row: row["name"])
def test_a_known_format_keeps_the_name_and_the_tokens_that_calibrations_hold(row):
    own = [] if row["name"] == "qwen3-thinking" else [row]
    for written in own + row.get("also_written", []):
        template = "{{ bos_token }}" * row.get("bos", False)
        template += around(written["before"], written["after"])
        folder = with_template(template, row.get("architecture", "llama"))
        assert format_name(folder) == row["name"]
        assert markup(folder) == markup(folder, chat_format=row["name"])


@pytest.mark.parametrize(
    ("ending", "reply_opens"),
    [
        ("{% if enable_thinking is false %}<think></think>{% endif %}", "<think></think>"),
        ("{{ '<think>\n' }}", "<think>\n\n</think>\n\n"),
        ("<think>", "<think></think>"),
        ("<|end|><|start|>assistant", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_thinking_is_closed_in_the_prompt(ending, reply_opens):
    assert markup(holding("Q: " + MESSAGE + ending))[1] == reply_opens


def test_a_template_is_found_wherever_transformers_keeps_it():
    own = around("Q: ", " A:")
    named = [{"name": "tool_use", "template": CHATML}, {"name": "default", "template": own}]
    processors = with_template(None)
    (processors / "chat_template.json").write_text(json.dumps({"chat_template": own}))
    for folder in [with_template(own), with_template(named), holding(own), processors]:
        assert markup(folder) == ("Q: ", " A:")


def test_a_gguf_can_leave_the_first_token_to_its_tokenizer(tmp_path):
    def edit(writer):
        writer.add_add_bos_token(True)

    for start in ["", "{{ bos_token }}"]:
        path = write_gguf(with_template(start + "Q: " + MESSAGE), tmp_path / "m.gguf", edit=edit)
        assert markup(path)[0] == "<|endoftext|>Q: "


def test_a_chat_model_that_lost_its_template_is_not_taken_for_a_base_model(tmp_path):
    def edit(writer):
        del writer.kv_data[0]["tokenizer.chat_template"]

    for model in [with_template(None), write_gguf(tiny_chat(), tmp_path / "m.gguf", edit=edit)]:
        assert "no chat template" in refusal(model) and '"chat_format"' in refusal(model)
        assert markup(model, chat_format="plain") == ("<|endoftext|>Text:\n", "\nAnswer:\n")


def test_nor_is_one_that_only_its_name_shows_to_be_a_chat_model(tmp_path):
    def edit(writer):
        writer.kv_data[0].pop("tokenizer.chat_template", None)
        writer.add_eos_token_id(0)
        writer.add_finetune("Instruct")

    base = with_template(None, eos_token="<|endoftext|>")
    named = edited(base, "config.json", _name_or_path="acme/Tiny-Chat-v1")
    assert "Tiny-Chat-v1" in refusal(named) and '"chat_format"' in refusal(named)
    assert '"Instruct"' in refusal(write_gguf(tiny_chat(), tmp_path / "m.gguf", edit=edit))
    assert format_name(edited(base, "config.json", _name_or_path="/home/chat/tiny")) == "plain"


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_base_model_is_asked_plainly(architecture):
    base = with_template(None, architecture, eos_token="<|endoftext|>")
    assert format_name(base) == "plain"
    assert ("base model" in run_family(base, [], {}).stderr) == (architecture != "gpt2")


@pytest.mark.parametrize(
    ("template", "named"),
    [
        ("### {{ messages | tojson }}", '"tojson"'),
        ("{% include 'other' %}", '"include"'),
        ("Q: {{ messages[0].content | upper }}", "case"),
        ("Q: " + MESSAGE * 2, "once"),
        ("No message.", "once"),
        ("{{ raise_exception('Needs a system message') }}", "Needs a system message"),
        ("Q: {{ 1.5 }}" + MESSAGE, "not supported"),
        ("Q: {{ 1 < 2 < 3 }}" + MESSAGE, "not supported"),
        ("{% if true %}Q: " + MESSAGE, "endif"),
        ("Q: {{ messages", "not closed"),
        ("{{ " + "(" * 1000 + "1" + ")" * 1000 + " }}", "too deeply"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply"),
        ("{% for a in range(999) %}" * 4 + "{% endfor %}" * 4, "too much work"),
        ("{% set s = 'ab' %}" + "{% set s = s + s %}" * 60, "too much work"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_followed_is_refused_by_name_and_a_setting_cures_it(template, named):
    folder, own = holding(template), {"before": "### ", "after": "<|im_end|>"}
    message = refusal(folder)
    assert named in message and '"chat_format"' in message
    assert markup(folder, chat_format=own) == ("### ", "<|im_end|>")
    assert markup(folder, chat_format=own | {"bos": True})[0] == "<|endoftext|>### "


RENDERED = [
    ("a\n  {% if true %}\nb\n  {% endif %}\n  {{ 'c' }}\n {#- d -#} \n e", "a\nb\n  ce"),
    ("a\r\n {%+ if true +%}\r\nb {%- endif -%} c", "a\n \nbc"),
    (r"""{{ 'a\n\u00e9\'' "}}" ~ 1 ~ none ~ true ~ nothing }}""", "a\né'}}1NoneTrue"),
    ("{{ 1 + 2 * 3 - -1 }} {{ 7 // 2 }} {{ 7 % 4 }} {{ 2 >= 2 }} {{ 3 < 2 }}", "8 3 3 True False"),
    ("{{ '' or 'b' }}{{ 0 and no.such }}{{ not 'a' in 'b' }}{{ 1 not in [1] }}", "b0TrueFalse"),
    ("{{ no.such if false else 'a' if 1 }}{{ 'b' if tools }}", "a"),
    ("{{ 'aéc'[1] }}{{ 'abcd'[1:-1] }}{{ [1, 2, 3][::-1] | join('-') }}", "ébc3-2-1"),
    ("{{ {'a': {'b': 1}}.a['b'] }}{{ {}.get('a', 2) }}{{ (3,) | length }}", "121"),
    ("{{ ' a b ' | trim | capitalize }}{{ 'xay'.lstrip('x').split('y')[0] }}", "A ba"),
    ("{{ no | default('a') }}{{ '' | default('b', true) }}{{ 'c' | replace('c', 'd') }}", "abd"),
    ("{{ no is defined }}{{ tools is not none }}{{ 'a' is iterable }}", "FalseFalseTrue"),
    ("{{ messages | selectattr('role', 'equalto', 'user') | list | length }}", "1"),
    ("{% for c in 'abc' if c != 'b' %}{{ loop.index }}{{ loop.last }}{% endfor %}", "1False2True"),
    ("{% for i in [] %}a{% else %}b{% endfor %}{% if 0 %}c{% elif 1 %}d{% endif %}", "bd"),
    (
        "{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i > 2 %}{% break %}"
        "{% endif %}{{ i }}{% endfor %}",
        "02",
    ),
    (
        "{% set n = namespace(a=1) %}{% set b = 1 %}{% for i in [5] %}{% set n.a = i %}"
        "{% set b = i %}{% endfor %}{{ n.a }}{{ b }}",
        "51",
    ),
    ("{% macro m(a, b='x') %}{{ a ~ b }}{% endmacro %}{{ m(1) + m(b=2, a=3) }}", "1x32"),
    ("{% set s %}a{{ 1 }}{% endset %}{{ s }}{% if false %}{{ 1.5 | odd }}{% endif %}", "a1"),
    ("{{ '07' | int + no | default(3) | int }}", "10"),
    ("{{ strftime_now('%d %b %Y') }}{{ eos_token }}", "26 Jul 2024<|im_end|>"),
]


@pytest.mark.parametrize(("template", "text"), RENDERED, ids=range(len(RENDERED)))
def test_what_templates_are_written_in(template, text):
    assert markup(holding(template + "." + MESSAGE))[0] == text + "."


@pytest.mark.full
def test_jinja_agrees_with_those_texts():
    import jinja2

    jinja = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    given = {"messages": [{"role": "user"}], "tools": None, "eos_token": "<|im_end|>"}
    given["strftime_now"] = datetime.date(2024, 7, 26).strftime
    for template, text in RENDERED:
        assert jinja.from_string(template).render(given) == text


def test_no_damaged_template_crashes():
    draw = random.Random(1)
    for template, _ in RENDERED * 3:
        cut = sorted(draw.randrange(len(template)) for _ in range(2))
        damaged = template[: cut[0]] + draw.choice("{}%#()[]|.,'\\-") + template[cut[1] :]
        done = run_family(holding(damaged + "." + MESSAGE), [], {})
        assert done.returncode == 0 or "cannot be followed" in done.stderr, damaged
