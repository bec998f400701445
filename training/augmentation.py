"""Random changes of spelling and punctuation, so that the encoder cannot use them to predict a label."""

import random
import re
import unicodedata

_ABBREVIATION_PAIRS = (
    "about:abt and:n are:r because:bc even:evn everything:evrything for:4 just:jus my:ma myself:myslf never:nvr "
    "people:ppl really:rly to:2 with:w you:u anymore:nymore want:wnt the:da "
    "que:q porque:xq para:pa por:x también:tmb estoy:toy quiero:kiero você:vc não:n muito:mt estou:to tudo:td "
    "mesmo:msm beaucoup:bcp toujours:tjrs c'est:c j'ai:g tout:tt plus:pu suis:sui nicht:nich habe:hab ist:is"
)
_ABBREVIATIONS = dict(pair.split(":") for pair in _ABBREVIATION_PAIRS.split())
_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_ADJACENT_KEYS = {
    key: row[max(index - 1, 0) : index] + row[index + 1 : index + 2]
    for row in _KEYBOARD_ROWS
    for index, key in enumerate(row)
}
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_TYPO_PROBABILITY = 0.3
_FURTHER_TYPO_PROBABILITY = 0.3


def augment_text(text: str, rng: random.Random) -> str:
    """Return a variant of the lower-case `text` with the same meaning."""
    if rng.random() < 0.2:
        text = text.replace("'", "")
    if rng.random() < 0.15:
        text = re.sub(r"[,;:¿¡]|[.!]+(?= |$)", "", text) or text
    elif rng.random() < 0.35:
        text = f"{text}." if text[-1].isalnum() else text.removesuffix(".")
    if rng.random() < 0.05:
        text = text.replace(", ", ",")
    if rng.random() < 0.06:
        text = re.sub(r"[\w']+", lambda word: _ABBREVIATIONS.get(word[0], re.sub(r"(?<=...in)g$", "", word[0])), text)
    if rng.random() < 0.2:
        text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    typo_probability = _TYPO_PROBABILITY
    while rng.random() < typo_probability and (words := _LONG_WORD.findall(text)):
        word = max(rng.choices(words, k=2), key=len)
        text = text.replace(word, add_typo(word, rng), 1)
        typo_probability = _FURTHER_TYPO_PROBABILITY
    return text


def add_typo(word: str, rng: random.Random) -> str:
    """Delete, repeat, transpose or replace one inner letter of `word`, which has at least three."""
    index = rng.randrange(1, len(word) - 1)
    letter, next_letter = word[index], word[index + 1]
    substitute = rng.choice("aeiou" if letter in "aeiou" else _ADJACENT_KEYS.get(letter, letter))
    deletion, transposition = next_letter, next_letter + letter
    typos = [deletion, deletion, transposition, transposition, 2 * letter + next_letter, substitute + next_letter]
    return word[:index] + rng.choice(typos) + word[index + 2 :]
