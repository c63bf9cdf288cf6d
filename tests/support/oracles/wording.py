"""The words in which T5 and chat models are asked, as docs/families/ gives them."""

import json
import string

from support.samples import instructions, option_texts


def as_lines(content):
    """JSON as T5 reads it, with spaces for the line ends that its tokenizer makes spaces of."""
    if isinstance(content, dict):
        return " ".join(f"{k.replace('_', ' ')}: {as_lines(v)}" for k, v in content.items())
    if isinstance(content, list):
        ends = [" " if isinstance(item, dict) else ", " for item in content[:-1]] + [""]
        return "".join(as_lines(item) + end for item, end in zip(content, ends, strict=False))
    if isinstance(content, float):
        return f"{content:.15g}"
    return content if isinstance(content, str) else json.dumps(content).replace("null", "none")


def t5_noul(question):
    criteria, answers = question.get("criteria", {}), ["no", "yes"]
    no, yes = criteria.get("false"), criteria.get("true")
    if not question.get("instructions") and not yes:
        no, yes, answers = yes, no, answers[::-1]
    asked = as_lines(question.get("instructions") or f"Is this true of it: {yes}?")
    listed = [("yes", yes), ("no", no)] if yes else [("no", no), ("yes", yes)]
    lines = " ".join(
        f"- {word} ({meaning})" if meaning else f"- {word}" for word, meaning in listed
    )
    opening = "Based on the above text, what's the best answer to this question:"
    return f"{opening} {asked} OPTIONS: {lines}", answers


def t5_lettered(question):
    criteria = question["criteria"]
    if question["type"] == "choice":
        criteria = {name: meaning and as_lines(meaning) for name, meaning in criteria.items()}
    options = option_texts({**question, "criteria": criteria})
    letters = list(string.ascii_uppercase[: len(options)])
    lines = " ".join(f"{letter}. {text}" for letter, text in zip(letters, options, strict=True))
    return f"{instructions(question)} Options: {lines} Answer:", letters


def t5_prompt(state, question):
    """The text, and the word that answers it for each option."""
    text, answers = (t5_noul if question["type"] == "noul" else t5_lettered)(question)
    return f"{as_lines(state)} {text}", answers


def noul_text(question):
    criteria = question.get("criteria", {})
    given = [(word, key) for word, key in [("Yes", "true"), ("No", "false")] if key in criteria]
    meanings = "".join(f"\n{word}: {criteria[key]}" for word, key in given)
    return meanings + "\nAnswer with yes or no only."


def lettered_text(options):
    lines = "".join(f"\n{string.ascii_uppercase[i]}. {text}" for i, text in enumerate(options))
    return lines + "\nAnswer with the letter of the best option only."


def likelihood_parts(question):
    """What follows the instructions, how the reply opens, and what it goes on with."""
    criteria = question.get("criteria", {})
    if question["type"] == "score":
        return "", "The answer is:", criteria
    if question["type"] == "choice":
        return "", "This message is about:", [name.replace("_", " ") for name in criteria]
    if len(criteria) == 2:
        return "", "This message is about:", [criteria["false"], criteria["true"]]
    return noul_text(question), "The answer is:", ["no", "yes"]
