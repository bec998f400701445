"""Periods of Spanish, Portuguese, French and German abbreviations and ordinals, which do not end a sentence."""

import re

from symptrace.text.language_words import is_foreign_context

_UNAMBIGUOUS = (
    r"Sra|Sras|Sres|Srta|Dra|Dras|Dña|Profa|Mme|Mlle|[Aa]prox|[Pp]ág|[Nn]úm|[Pp]\. ?e[jx]|[Pp]or ej|c\.-à-d|EE"
    r"|[Zz]\. ?[BT]|zB|[Dd]\. ?h|u\. ?[aU]|v\. ?a|i\. ?d\. ?R|[Bb]zw|[Bb]zgl|[Bb]spw|[Ee]vtl|[Gg]gf|[Ii]nkl|[Vv]gl|tägl"
)
# These are also English words, initials or abbreviations that can end a sentence.
_AMBIGUOUS = (
    r"[Ss]r|sra|dra|Lic|Ing|Av|Avda|Sta|[Pp]sic|M|MM|Pr|Ste|env|cf|ex|ej"
    r"|Hr|Fr|Nr|[Cc]a|sog|mind|wg|eig|[Vv]ll?t|med|Dipl"
)
_TRAILING = r"[UV]ds?|[uv]ds?|UU|usw|Std|[Mm]in|Mio|hrs?|hs|a\. m|p\. m"  # these end a sentence before a capital letter
_DETERMINER = r"(?i:[aiz]u?m|zur|vom|beim|ins|d(?:e[mnrs]|as|ie)|seit|bis|ab|(?:[msd]?ein|jed|ihr|unser)(?:e[mnrs]?)?)"
_MONTH = r"Januar|Februar|März|April|Mai|Ju[nl]i|August|September|Oktober|November|Dezember"

MAY_HAVE_ABBREVIATION = (
    rf"(?-u:\b)(?:{_UNAMBIGUOUS}|{_AMBIGUOUS}|{_TRAILING}|{_DETERMINER.replace('?i', '?i-u')} [0-9.]{{1,5}})\. "
    rf"|[0-9]\. (?:{_MONTH})|[0-9]\.[0-9]{{1,2}}\. "
)
"""A Polars pattern that matches every text in which `join_abbreviations` can change a space."""

_ABBREVIATION = re.compile(
    rf"(?<![\w'’])(?:(?P<unambiguous>{_UNAMBIGUOUS})\. "
    rf"|(?:{_AMBIGUOUS})\. "
    rf"|(?:{_TRAILING}|\d\d?\.\d\d?)\. (?=[a-zà-ÿ])"
    rf"|{_DETERMINER} \d{{1,3}}\. (?!(?:Ich|Aber|Und|Es|Da(?:s|nn)?|Der|Die|Mein\w*|Jetzt)\b)"
    rf"|\d\d?\. (?=(?:{_MONTH})\b))"
)


def join_abbreviations(text: str, protected_space: str) -> str:
    """Replace the spaces in and after each abbreviation or ordinal with the character `protected_space`."""

    def protect_spaces(match: re.Match[str]) -> str:
        is_abbreviation = match["unambiguous"] or is_foreign_context(match)
        return match[0].replace(" ", protected_space) if is_abbreviation else match[0]

    return _ABBREVIATION.sub(protect_spaces, text)
