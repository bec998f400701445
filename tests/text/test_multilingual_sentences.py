import polars as pl
import pytest

from symptrace.text.sentences import normalize_sentences, split_sentences


def split_text(text):
    sentences = split_sentences(pl.DataFrame({"title": "", "text": [text]}))
    assert [text[start:end] for start, end in sentences.select("start", "end").rows()] == list(sentences["sentence"])
    return sentences["sentence"].to_list()


def normalize_text(text):
    return normalize_sentences(pl.Series(split_text(text))).to_list()


@pytest.mark.parametrize(
    "sentences",
    [
        ["La Dra. Ruiz y el Sr. Gil no vienen.", "¿Qué hago?", "¡No sé!"],
        ["No sé...", "¿Y si no vuelvo?"],
        ["Duermo aprox. tres horas, p. ej. ayer.", "Vivo en EE. UU. desde mayo."],
        ["Se lo dije a Ud. ayer.", "Gracias a Ud.", "Ya no importa."],
        ["Me dijo «Estoy mal. No puedo más.»", "Yo estoy bien."],
        ["A Sra. Lima e o Sr. Costa não sabem.", "É isso."],
        ["M. Petit dit que je dors mal, p. ex. hier.", "Pourquoi ?", "Je ne sais pas\u202f!"],
        ["Elle a dit : « Je suis triste. Je veux partir. »", "Moi, ça va."],
        ["Elle a dit : «\xa0Je suis triste. Je veux partir.\xa0»", "Moi, ça va."],
        ["Ich schlafe z.B. nicht bzw. nur ca. drei Stunden, d. h. kaum.", "Das ist z. B. heute so."],
        ["Seit dem 3. Oktober bin ich zum 2. Mal krank.", "Ich bin 23.", "Mein Leben ist leer."],
        ["Am 12.3. war ich bei Fr. Weber.", "Ich bin müde, leer usw.", "Egal."],
        ["Sie sagte: „Ich bin müde. Ich kann nicht mehr.“", "Mir geht es gut."],
        ["Sie sagte: »Ich bin müde. Ich kann nicht mehr.«", "Mir geht es gut."],
        ["No. Puedo. Más."],
        ["I am 23.", "Life is hard for John Sr.", "He was born in ca.", "Never mind.", "Ask my ex.", "Thanks."],
    ],
    ids=lambda sentences: sentences[0],
)
def test_sentence_boundaries(sentences):
    assert split_text(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "sentences", [["Ya comí.", "Él no."], ["Estoy mal.", "¿Qué hago?"], ["Je suis épuisé.", "J'ai mal."]]
)
def test_terminator_without_a_space_ends_a_sentence(sentences):
    assert split_text("".join(sentences)) == sentences


@pytest.mark.parametrize(
    "text",
    ["ya no tengo ganas de\nhacer nada", "eu não\nquero morrer", "je ne\nveux pas mourir", "ich habe keine\nlust"],
)
def test_wrapped_clause_is_one_sentence(text):
    assert split_text(text) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nãooo aguento", "não aguento"),
        ("je suis fatiguééé", "je suis fatigué"),
        ("so müüüde und alllein", "so müde und allein"),
        ("Ich habe Stresssymptome", "Ich habe Stresssymptome"),
        ("#DepresiónOtraVez", "Depresión Otra Vez"),
        ("il dit «\xa0ça va\xa0» et « non »", 'il dit "ça va" et "non"'),
        ("er sagt »gut« und „nein“", 'er sagt "gut" und "nein"'),
        ("j`ai mal et c`est tout", "j'ai mal et c'est tout"),
        ("¿Por qué? 😭", "¿Por qué?"),
    ],
)
def test_normalization(text, expected):
    assert normalize_text(text) == [expected]


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Cosas que ya no tengo:", "Ya no tengo A1 ni B2"),
        ("No tengo ninguno de estos síntomas:", "No tengo A1 ni B2"),
        ("**Lo que nunca he sentido**", "No tengo A1 ni B2"),
        ("Los síntomas de mi hermana:", "Los síntomas de mi hermana: A1, B2"),
        ("Coisas que não tenho mais:", "Não tenho mais A1 nem B2"),
        ("Nenhum destes se aplica a mim:", "Não tenho A1 nem B2"),
        ("Efeitos colaterais comuns:", "Efeitos colaterais comuns: A1, B2"),
        ("Ce que je n’ai plus :", "Je n'ai plus de A1 ni B2"),
        ("Je n'ai aucun de ces symptômes :", "Je n'ai pas de A1 ni B2"),
        ("Les symptômes de ma sœur :", "Les symptômes de ma sœur : A1, B2"),
        ("Was ich nicht mehr habe:", "Ich habe keine A1 oder B2 mehr"),
        ("Ich habe keines dieser Symptome:", "Ich habe keine A1 oder B2"),
        ("Die Symptome meiner Schwester:", "Die Symptome meiner Schwester: A1, B2"),
    ],
)
@pytest.mark.parametrize("items", ["\n- A1\n- B2", "\nA1\nB2"])
def test_list_is_read_with_a_heading_that_denies_or_attributes_it(heading, items, expected):
    assert normalize_text(heading + items) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "Cosas que tengo:\n- insomnio\n- ganas de morir",
        "Los síntomas de mi depresión:\n- insomnio\n- ganas de morir",
        "Cosas que ya no tengo:\ninsomnio\npero quiero morirme",
        "Não tenho mais:\n- insônia\n- quero morrer",
        "Ce que je n'ai plus :\ninsomnie\nje veux mourir",
        "Was ich nicht mehr habe:\nAlbträume\naber Suizidgedanken",
    ],
)
def test_statement_outside_a_denial_stays_a_sentence(text):
    assert split_text(text)[-1] == text.rpartition("\n")[2]
