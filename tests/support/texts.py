"""Seeded Unicode text that reaches the corners of tokenizers, and the ids that umpire gives it."""

import json
import random
import subprocess
import unicodedata

from support.program import probe

PROSE = """We were billed twice in March, and I'd like a refund today. It's the 3rd time;
they've said "we'll look into it" since 2024-01-15. DON'T close ticket #48213 ($1,299.00) before
you've read https://example.com/help?id=7 or written to ann.lee@example.org.
def main(args): return x_1 + y[2]
Grüße aus Köln, très déçu, ¿dónde está mi pedido? İstanbul ǅ ΟΔΟΣ οδός Здравствуйте, где заказ
我的订单还没有到，请退款。注文がまだ届きません。カタカナ 주문이 도착하지 않았습니다
مرحبا بالعالم שלום नमस्ते दुनिया สวัสดีครับ tiếng Việt"""

ODDITIES = [
    *"\t\n\r\x00\x01\x0b\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200d\u2028\u3000\ufeff\ufffd",
    *"▁…™ﬁ½²Ⅷ①Ａｚｶﾞ٣\u212b\u0301\u0323\u0308\u0344\u1100\u1161\u11a8\ufdfa\U00020000\ue000",
    *["  ", "   ", " " * 27, "\r\n", "\n\n", " \n ", "\t\t", "e\u0301", "a\u0307\u0323", "ｶﾞ"],
    *["'s", "'LL", "'ſ", "1234567", "...", "--", "😀", "👍🏽", "👨\u200d👩\u200d👧", "🇫🇷", "❤️"],
]  # fmt: skip

# Libraries differ in their version of Unicode, so keep to characters that all have, unchanged.
_OLD = unicodedata.ucd_3_2_0
CHARACTERS = [
    c
    for c in map(chr, [*range(0x3400), *range(0xF900, 0x10000), *range(0x1D400, 0x1D500)])
    if _OLD.category(c) == unicodedata.category(c) != "Cn"
]


def generated_texts(count, seed=0, extras=()):
    """Words, oddities, any `extras` and random characters, run together or spaced."""
    rng = random.Random(seed)
    pools = [PROSE.split()] * 3 + [ODDITIES, CHARACTERS] + [extras] * bool(extras)

    def part():
        return rng.choice(["", " ", " "]) + rng.choice(rng.choice(pools))

    return ["".join(part() for _ in range(rng.randrange(24))) for _ in range(count)]


def run_tokenizer(model, texts, *args):
    return subprocess.run(
        [probe("tokenize"), model, *map(str, args)],
        input=json.dumps(texts, ensure_ascii=False),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


def encode(model, texts, mode="text", limit=None):
    done = run_tokenizer(model, texts, mode, *([] if limit is None else [limit]))
    assert done.returncode == 0, done.stderr
    return [[int(token) for token in line.split()] for line in done.stdout.splitlines()]
