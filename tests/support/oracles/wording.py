"""How a question's options are put to T5 and to chat models."""


def option_texts(question):
    if question["type"] == "score":
        return question["criteria"]
    return [
        name.replace("_", " ") + (f": {description}" if description else "")
        for name, description in question["criteria"].items()
    ]
