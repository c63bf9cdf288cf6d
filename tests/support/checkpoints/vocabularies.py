"""Small tokenizers of each kind that the encoders use. Nothing is trained, so ids never vary."""

import itertools
import string

import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

WORDS = [
    *["the", "and", "this", "that", "was", "not", "for", "with", "yes", "true", "false"],
    *["question", "choice", "score", "noul", "level", "statement", "holds", "answer", "which"],
    *["billing", "card", "refund", "charged", "twice", "account", "urgent", "please", "team"],
]
PAIRS = ["".join(pair) for pair in itertools.product(string.ascii_lowercase, repeat=2)]
VISIBLE = string.ascii_letters + string.digits + string.punctuation + "éüßςσ你好"


def bpe(alphabet, space, **options):
    """Merges the words from the left, with and without their space, then any two letters."""
    merges = {}
    for word in [space + word for word in WORDS] + WORDS + PAIRS:
        for end in range(2, len(word) + 1):
            merges[word[:end]] = (word[: end - 1], word[end - 1])
    ids = {piece: index for index, piece in enumerate([*alphabet, *merges])}
    return Tokenizer(models.BPE(ids, list(merges.values()), **options))


def byte_level(specials=("[UNK]", "[CLS]", "[SEP]", "[PAD]")):
    """As ModernBERT's."""
    tokenizer = bpe(sorted(pre_tokenizers.ByteLevel.alphabet()), "Ġ")
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_tokens([AddedToken(" " * count, normalized=True) for count in [4, 3, 2]])
    mask = AddedToken("[MASK]", lstrip=True, normalized=False, special=True)
    tokenizer.add_special_tokens([*specials, mask])
    return tokenizer


def gemma():
    """As the multilingual Laya's."""
    specials = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    alphabet = [*specials, "\n", "\n\n", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *VISIBLE]
    tokenizer = bpe(alphabet, "▁", unk_token="<unk>", byte_fallback=True, fuse_unk=True)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always")
    tokenizer.add_special_tokens(specials)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ["\n", "\n\n"]])
    return tokenizer


def unigram(specials, pieces=None):
    """`specials` come first, the unknown token fourth. Scores differ, so no two splits tie."""
    if pieces is None:
        texts = ["▁", *VISIBLE, *PAIRS, *("▁" + text for text in [*WORDS, *PAIRS, *VISIBLE])]
        pieces = zip(texts, np.random.default_rng(0).uniform(-9, -5, len(texts)), strict=True)
    tokenizer = Tokenizer(models.Unigram([*((name, 0.0) for name in specials), *pieces], 3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always")
    tokenizer.add_special_tokens(specials)
    return tokenizer


def deberta(pieces=None):
    """As GLiNER2.5-Decide's."""
    tokenizer = unigram(["[PAD]", "[CLS]", "[SEP]", "[UNK]"], pieces)
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.Replace(Regex(r"\s{2,}|[\n\r\t]"), " "),
            normalizers.NFC(),
            normalizers.Strip(left=False),
        ]
    )
    tokenizer.add_special_tokens(["[MASK]"])
    return tokenizer


def xlm_roberta():
    tokenizer = unigram(["<s>", "<pad>", "</s>", "<unk>"])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), tokenizer.pre_tokenizer]
    )
    return tokenizer


def word_piece():
    """As BERT's, uncased."""
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    parts = [*sorted(set(VISIBLE.lower())), *PAIRS]
    pieces = [*specials, *WORDS, *parts, *("##" + part for part in parts)]
    tokenizer = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens(specials)
    return tokenizer


def for_encoder(model_type):
    """With the tokens that its models put around one text and a pair."""
    tokenizer = {
        "bert": word_piece,
        "roberta": lambda: byte_level(["<s>", "</s>"]),
        "xlm-roberta": xlm_roberta,
        "mpnet": xlm_roberta,
        "deberta-v2": deberta,
        "modernbert": byte_level,
    }[model_type]()
    is_bert = tokenizer.token_to_id("[CLS]") is not None
    ends = ["[SEP]", "[CLS]"] if is_bert else ["</s>", "<s>"]
    processor = processors.BertProcessing if is_bert else processors.RobertaProcessing
    tokenizer.post_processor = processor(*((end, tokenizer.token_to_id(end)) for end in ends))
    return tokenizer
