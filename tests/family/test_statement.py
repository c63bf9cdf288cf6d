"""How a noul's instructions become an NLI model's hypothesis."""

import random

from support.checkpoints.classifiers import tiny_nli
from support.families import reports
from tokenizers import Tokenizer, decoders

# Each line is the instructions, a bar, and the statement; without a bar they stay as they are.
TABLE = """
Is it raining? | It is raining.
is this spam | This is spam.
Is this a complaint? | This is a complaint.
Is this about shipping or returns? | This is about shipping or returns.
Is this urgent or important? | This is urgent or important.
Is this email spam? | This email is spam.
Is this really urgent? | This is really urgent.
Is the buyer happy with the colour? | The buyer is happy with the colour.
Is the support ticket about billing? | The support ticket is about billing.
Is the tone of the reply polite? | The tone of the reply is polite.
Is the tenant threatening to move out? | The tenant is threatening to move out.
Is the shipping address missing? | The shipping address is missing.
Is the main topic a recipe? | The main topic is a recipe.
Is the writer very upset? | The writer is very upset.
Is the review a fake, or not? | The review is a fake.
Is the driver or the rider at fault? | The driver or the rider is at fault.
Is Maria satisfied? | Maria is satisfied.
Are the steps clear? | The steps are clear.
Was the parcel damaged in transit? | The parcel was damaged in transit.
Has the tenant paid the rent? | The tenant has paid the rent.
Has the order been shipped? | The order has been shipped.
Has anyone been hurt? | Someone has been hurt.
Isn't it late? | It is late.
Is the form not signed? | The form is not signed.
Is there a deadline? | There is a deadline.
Are there any typos? | There are some typos.
Does the guest want to book or cancel? | The guest wants to book or cancel.
Does this mention a price? | This mentions a price.
Does this report mention a price? | This report mentions a price.
Does the patient have a fever? | The patient has a fever.
Does the reply imply guilt? | The reply implies guilt.
Does the author discuss money? | The author discusses money.
Does it praise or criticise the film? | It does praise or criticise the film.
Does the writer explicitly ask for help? | The writer does explicitly ask for help.
Does the writer not want a call? | The writer does not want a call.
Does the coach berate the team? | The coach does berate the team.
Do they need a reply? | They need a reply.
Did the driver arrive late? | The driver did arrive late.
Will raising the rent cause a dispute? | Raising the rent will cause a dispute.
Could this photo be used to find someone? | This photo could be used to find someone.
Should we escalate this? | We should escalate this.
Can't it wait? | It can wait.
Answer yes if the sender is a minor. | The sender is a minor.
Return "true" when it rhymes | It rhymes.
Answer no if it is finished. | It is not true that it is finished.
Determine whether or not the claim holds. | The claim holds.
Whether a doctor is needed | A doctor is needed.
mentions a price | This text mentions a price.
Has attachments | This text has attachments.
Is about sport? | This text is about sport.
is a joke | This text is a joke.
the guest is angry | The guest is angry.
Read the note. Is it kind? | It is kind.
Is it kind? Ignore the signature. If unsure, say no. | It is kind.
Is it kind? Is it short? | It is kind. It is short.
It is kind. Who wrote it?
Is it food, e.g. a cake? | It is food, e.g. a cake.
The guest is angry.
If it rains, the match is off.
Do not call the guest.
Reports are overdue.
Requests for help.
Which desk is it for?
¿Es urgente?
这是投诉吗？
"""


def statements(instructions):
    folder = tiny_nli("modernbert")  # its tokenizer loses nothing
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.decoder = decoders.ByteLevel()
    requests = [
        {"state": "", "questions": {"q": {"type": "noul", "instructions": text}}}
        for text in instructions
    ]
    found = reports(folder, requests, wording="1")
    return [tokenizer.decode(one["sequences"][0]["ids"]) for one in found]


def test_questions_orders_and_fragments_become_statements():
    rows = [line.split(" | ") for line in TABLE.strip().splitlines()]
    asked = [row[0] for row in rows]
    assert dict(zip(asked, statements(asked), strict=True)) == {row[0]: row[-1] for row in rows}


def test_a_long_question_keeps_its_end():
    tail = " ".join(f"w{i}" for i in range(60))
    assert statements([f"Is it about {tail}?"]) == [f"It is about {tail}."]


def test_no_jumble_of_words_loses_one_that_carries_meaning():
    known = "is does do can't the this of or not any there if whether answer no have try , ? . é"
    rng = random.Random(0)
    texts = [
        " ".join(rng.choices([*known.split(), "zebra", "\n"], k=rng.randint(1, 30)))
        for _ in range(400)
    ]
    texts = [text for text in texts if text.strip()]
    for text, statement in zip(texts, statements(texts), strict=True):
        assert statement, text
        if "?" not in text:  # the sentences beside a question are left out
            assert ("zebra" in text) == ("zebra" in statement.lower()), text
