"""Frequent words that indicate a text's language without the statistical identifier. All are lowercase."""

import re

_ENGLISH = """
the and you your you're that that's this with have what they but not from it it's i'm im i've ive i'll i'd don't dont
can't cant won't didn't doesn't isn't wasn't aren't couldn't ain't about would could should because been being there
their were when where which who why how she his him out myself yourself feel feels feeling felt wanna gonna gotta really
know think anymore everything nothing something anything everyone nobody someone anyone never always my are just can get
got getting going does did had our them then than these those some any very much too only still even again here now
today tonight tomorrow yesterday night day days week time life people things thing make made need wish hope hate kill
killing sleep tired crying cry alone lonely keep thinking good great better right well yeah thank thanks looks look
like little many other same sure with without up off into after before every work doing said say see way want
"""
_AMBIGUOUS = "i a an of to for is on at in was be as or if has by we me no so do he her all am will us die dead sad bad"
_FOREIGN = """
de la el que y en un una por le les et je des est il di che non da um uma eu ich und der das nicht ein ist ik het
een niet och att jag det ikke og ja ei nie jest na se yang aku ini ang ng ako bir hai nahi kwa
es ya mi del para pero muy estoy quiero puedo tengo todo esto nao meu minha mais suis pas mich mir bin mehr sono
soy nada nadie siento vida quero estou tenho muito tudo veux peux rien voglio posso kann keine habe wil mujhe gue saya
"""
_INTERNATIONAL = """
ok okay k kk lol lmao lmfao rofl omg omfg wtf wow xd idk idc tbh ngl smh fr rn af imo imho btw irl ikr jk ffs fml brb
bruh bro sis bae oof meh ugh yikes yep yup nope nah yay yo gg ez rip pls plz thx ty np nvm ofc istg lowkey deadass
"""

ENGLISH_WORDS = sorted(set(_ENGLISH.split()))
"""English words that are rare in other languages."""
AMBIGUOUS_WORDS = _AMBIGUOUS.split()
"""English words that are also frequent in another language."""
FOREIGN_WORDS = _FOREIGN.split()
"""Words of other languages in the Latin script that are rare in English."""
INTERNATIONAL_WORDS = _INTERNATIONAL.split()
"""Interjections and abbreviations that writers of any language use, and that mislead the identifier."""

_CONTEXT_CHARACTERS = 60
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_ENGLISH_CONTEXT_WORDS = frozenset([*ENGLISH_WORDS, "i", "of", "to", "for", "is", "at", "be", "by", "we", "if"])
_FOREIGN_CONTEXT = "al los las con una com os ao em du au une avec chez dem zum zur vom seit bis mit mein meine hab auf"
_FOREIGN_CONTEXT_WORDS = frozenset([*FOREIGN_WORDS, *_FOREIGN_CONTEXT.split()])


def is_foreign_context(match: re.Match[str]) -> bool:
    """Return whether the text around `match` has more foreign or accented words than frequent English ones."""
    context = match.string[max(match.start() - _CONTEXT_CHARACTERS, 0) : match.end() + _CONTEXT_CHARACTERS]
    words = _WORD.findall(context.lower().replace("’", "'"))
    foreign_count = sum(word in _FOREIGN_CONTEXT_WORDS or not word.isascii() for word in words)
    return foreign_count > sum(word in _ENGLISH_CONTEXT_WORDS for word in words)
