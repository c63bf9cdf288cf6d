import pytest
from support.cleaning import clean, clean_all

FOREIGN = {
    "fi": "En pääse kirjautumaan tililleni",
    "de": "Die Rechnung ist falsch",
    "es": "Me han cobrado dos veces este mes.",
    "fr": "Mon colis n'est pas arrivé.",
    "it": "Il mio pacco non è arrivato",
    "pt-BR": "Não consigo entrar na minha conta",
    "nl": "Ik wil mijn geld terug",
    "pl": "Nie mogę się zalogować",
    "nb": "Jeg får ikke logget inn på kontoen min",
    "he": "החבילה שלי עדיין לא הגיעה",
    "zh_Hans": "我的包裹还没有到，请帮我查一下。",
}
ENGLISH = "The lamp that I ordered last week has arrived, but its shade is torn on one side.\n"
GERMAN = "Die Lampe ist gestern angekommen, aber der Schirm ist auf einer Seite zerrissen.\n"


def is_foreign(state, languages=("en",)):
    return clean(state, languages=languages)["foreign"]


@pytest.mark.parametrize("code", FOREIGN)
def test_a_short_ticket_is_foreign_unless_its_language_is_listed(code):
    assert is_foreign(FOREIGN[code])
    assert not is_foreign(FOREIGN[code], ["en", code])


@pytest.mark.parametrize("languages", [None, [], ["*"], ["multilingual"]])
def test_a_list_may_stand_for_every_language(languages):
    assert not is_foreign(GERMAN, languages)


def test_english_names_and_code_are_not_foreign():
    texts = [
        "",
        "ok",
        "Fix typos",
        "Please send it to Jürgen Müller in Düsseldorf.",
        "The crème brûlée was fine, the service was not.",
        "at org.example.DatenLeser.lese(DatenLeser.java:12) /var/lib/der/die/das 0x7f3a",
        "It broke\0 again \ufffe\x01 today",
    ]
    assert not any(got["foreign"] for got in clean_all(texts, languages=["en"]))
    assert is_foreign(ENGLISH, ["de"])


def test_a_large_foreign_part_counts_wherever_it_stands():
    assert is_foreign(ENGLISH * 300 + GERMAN * 200)
    assert is_foreign((ENGLISH + GERMAN).replace("\n", " "))
    assert not is_foreign(ENGLISH * 20 + GERMAN)


def test_only_the_values_of_json_count():
    assert is_foreign({"what the customer wrote to us": [FOREIGN["de"]], "status": "open"})
    assert not is_foreign({GERMAN: "My parcel is late"})
