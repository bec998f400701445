"""The words in English, Spanish, Portuguese, French and German dates and times, in lower case and without accents."""

import polars as pl

_MONTH_NAMES = (
    "january enero janeiro janvier januar janner",
    "february febrero fevereiro fevrier februar",
    "march marzo marco mars marz maerz mrz",
    "april abril avril",
    "may mayo maio mai",
    "june junio junho juin juni",
    "july julio julho juillet juli",
    "august agosto aout",
    "september septiembre setiembre setembro septembre",
    "october octubre outubro octobre oktober",
    "november noviembre novembro novembre",
    "december diciembre dezembro decembre dezember",
)
MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"  # both juin and juillet
}
WEEKDAY_PATTERN = (
    "(?:(?:mon|tue|wed|thu|fri|sat|sun|lun|mar|mie|jue|vie|sab|dom|seg|ter|qua|qui|sex|mer|jeu|ven|sam"
    r"|mo|di|mi|do|fr|sa|so)[a-z]*(?:[- ]feira)?\.?,? )?"
)
_WORD_REPLACEMENTS = (
    (r"^(?:le|el|am) |\b(?:del?|den) ", ""),
    (r",? (?:a las?|as?|um|-) (\d\d?[:.h ])", " $1"),
    (r"( \d\d?) ?h ?(\d\d)(?:min)?\b", "$1:$2"),
    (r"( \d\d?) ?(?:h|uhr|horas)$", "$1:00"),
    (r"(\d[:.]\d\d) ?(?:uhr|h|hs|hrs|horas)\b\.?", "$1"),
    (r"\b1(?:er|o) ", "1 "),
    (r"([\d ][ap])\.? m\b", "$1.m"),
    (r"\bmez$", "cet"),
    (r"\bmesz$", "cest"),
)
_MAY_HAVE_WORDS = r"[^ -~]|\b(?:del?|den|le|el|as?|um|m|mes?z|1er|1o)\b|^am | - |\d ?(?:h|uhr)"


def normalize_time_text(text: pl.Series) -> pl.Series:
    """Return `text` in lower case with single spaces, and without accents, connecting words and outer apostrophes.

    "Sábado, 13 de enero de 2024 a las 9:05 p. m." becomes "sabado, 13 enero 2024 9:05 p.m.".
    """
    text = text.str.to_lowercase().str.replace_all(r"\s{2,}|[\s--[ ]]", " ").str.strip_chars(" '")
    indices = text.str.contains(_MAY_HAVE_WORDS).arg_true()
    if indices.is_empty():
        return text
    values = text.gather(indices).str.normalize("NFKD").str.replace_all(r"[\p{M}\p{Cf}]", "")
    for pattern, replacement in _WORD_REPLACEMENTS:
        values = values.str.replace_all(pattern, replacement)
    return text.scatter(indices, values)
