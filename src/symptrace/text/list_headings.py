"""The wording, in each language, of a list heading that denies its items or attributes them to someone else."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from symptrace.text.quotes import FIRST_PERSON

MAY_HAVE_HEADING = (
    r"(?:(?i-u:never|longer|not|n'?t)|(?i-u:n)’(?i-u:t))"
    r" (?i-u:(?:ever |currently )?(?:ha[vd]|get|fe[el]|exp|suf|app))"
    r"|(?i-u:none of|denie|symptoms|leaflet|warning signs|side effects)"
    r"|(?i-u:tengo|tenido|tuve|siento|sentido|sufr[io]|padezco|presento|experimen?t[ao]d?o|ningun|niega|ntomas|aplica)"
    r"|(?i-u:efectos|ales de al|signos de|prospecto|tenho|tive|sinto|sofro|nenhum|nega:|efeitos|sinais de|bula\b)"
    r"|(?i-u:\bn)['’](?i-u:ai)|(?i-u:\bne (?:ressens|souffre|me conc)|aucun|effets|signes d|symptome)|ôme"
    r"|(?i-u:nicht|\bnie\b|\bkein|verneint|nebenwirk|warnzeichen|warnsignal|beipack)"
)
"""A Polars pattern that matches a part of every heading that `HEADING_RULES` recognizes."""


@dataclass(frozen=True)
class HeadingRules:
    """The patterns of one language.

    Attributes:
        denial: Matches the end of a heading that denies its items.
        attribution: Matches a heading that attributes its items to someone else.
        first_person: Matches any reference to the writer, which an attributed item cannot contain.
        statement: Matches a statement about the writer. A denied item may refer to the writer, as in "thoughts of
            hurting myself", but not make a statement.
        contrast: Matches the start of a line that contrasts with the list or states the present.
        format_denial: Returns a sentence, given the match of `denial` and the items.
        separator: The text between attributed items.
    """

    denial: re.Pattern[str]
    attribution: re.Pattern[str]
    first_person: re.Pattern[str]
    statement: re.Pattern[str]
    contrast: re.Pattern[str]
    format_denial: Callable[[re.Match[str], list[str]], str]
    separator: str


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def _format_english_denial(denial: re.Match[str], items: list[str]) -> str:
    predicate = denial["predicate"] or ""
    is_finite = predicate and not predicate.lower().startswith(("not ", "am "))
    return f"I {predicate if is_finite else 'do not have'} {' or '.join(items)}"


_NEGATION = r"(?:no longer|never|(?:do|did|have) not|(?:don|didn|haven)['’]?t|have never|(?:am )?not)"
_VERB = r"(?:have|had|having|get|feel|felt|experienc(?:e|ed|ing)|suffer(?:ed|ing)? from)"
_ITEM_REFERENCE = r"(?:(?:any|either) of )?(?:these|those|the following|the below)(?: \w+)?"
_ADVERB = r"(?:any ?more|at all|now|currently|right now|these days)"
_ENGLISH = HeadingRules(
    denial=_compile_pattern(
        rf"(?:(?:\bI(?:['’]m|['’]ve)?|^) ?(?:also |currently )?(?P<predicate>{_NEGATION} (?:ever |currently )?{_VERB})"
        rf"(?: {_ITEM_REFERENCE})?"
        rf"|\bI {_VERB} none of {_ITEM_REFERENCE}"
        rf"|\bnone of {_ITEM_REFERENCE} appl(?:y|ies)(?: to me)?"
        rf"|\b(?:do(?:es)? not|do(?:es)?n['’]?t|no longer) apply(?: to me)?"
        rf"|^(?:patient )?denie[sd])"
        rf"(?: {_ADVERB})?\W*$"
    ),
    attribution=_compile_pattern(
        r"^\W*(?:(?:my|our) (?:\w+ )?(?<!day )(?!today|week|month|year)\w+['’]s|his|her|their) (?:\w+ )?symptoms\W*$"
        r"|^(?!.*\b(?:I|me|my)\b).*"
        r"(?:\b(?:leaflet|warning signs)\b|(?:common|possible|listed) (?:side effects|symptoms))"
    ),
    first_person=FIRST_PERSON,
    statement=_compile_pattern(r"\b(?:i|im|ive)\b|^\W*my\b"),
    contrast=_compile_pattern(
        r"(?:but|still|yet|however|except|only|just|now|current(?:ly)?|today|tonight|what|want|wanna|wish)\b"
    ),
    format_denial=_format_english_denial,
    separator=" or ",
)


def _build_rules(
    *,
    denial: str,
    possession: str,
    notice: str,
    subject: str,
    pronoun: str,
    contrast: str,
    cessation: str,
    templates: tuple[str, str],
    conjunction: str,
) -> HeadingRules:
    """Return rules from patterns of whole words.

    Args:
        denial: The end of a denying heading.
        possession: A whole heading that names another person's symptoms.
        notice: A part of a heading that introduces general information.
        subject: A first-person subject or verb.
        pronoun: Any other first-person pronoun.
        contrast: See `HeadingRules`.
        cessation: A part of a denial which says that the items have ended.
        templates: The sentence for a denial without `cessation`, and for one with it.
        conjunction: The word between denied items.
    """
    first_person = rf"\b(?:{subject}|{pronoun})\b"
    cessation_pattern = _compile_pattern(rf"\b(?:{cessation})\b")

    def format_denial(match: re.Match[str], items: list[str]) -> str:
        return templates[bool(cessation_pattern.search(match[0]))].format(f" {conjunction} ".join(items))

    return HeadingRules(
        denial=_compile_pattern(rf"\b(?:{denial})\W*$"),
        attribution=_compile_pattern(rf"^\W*(?:{possession})\W*$|^(?!.*{first_person}).*\b(?:{notice})\b"),
        first_person=_compile_pattern(first_person),
        statement=_compile_pattern(rf"\b(?:{subject})\b"),
        contrast=_compile_pattern(rf"(?:{contrast})\b"),
        format_denial=format_denial,
        separator=", ",
    )


_SPANISH = _build_rules(
    denial=(
        r"(?:(?:yo )?(?:ya no|no|nunca|jam[aá]s) "
        r"(?:tengo|tuve|siento|sufro(?: de)?|padezco|presento|experimento|he (?:tenido|sentido|sufrido|experimentado))"
        r"(?: (?:ninguno |ninguna |nada )?(?:de )?(?:es[ot][oa]?s?|l[oa]s? siguientes?)(?: \w+)?)?"
        r"|(?:ningun[oa] de \w+(?: \w+)?|(?:ya )?no) (?:se |me )?aplican?(?: a m[ií]| en mi caso)?"
        r"|^(?:paciente )?niega)(?: (?:ya|m[aá]s|ahora|nunca|actualmente|para nada))?"
    ),
    possession=r"(?:los )?s[ií]ntomas de mi "
    r"(?:mejor )?(?:herman|hij|amig|novi|espos|abuel|t[ií][oa]|prim[oa]|compa"
    r"|madre|padre|mam|pap|pareja|marido|mujer)\w*"
    r"|sus s[ií]ntomas",
    notice=r"prospecto|(?:se[ñn]ales|signos) de al(?:arma|erta)"
    r"|(?:efectos secundarios|s[ií]ntomas) (?:m[aá]s )?(?:comunes|frecuentes|posibles)"
    r"|posibles (?:efectos|s[ií]ntomas)",
    subject=r"yo|quiero|quisiera|estoy|tengo|siento|puedo|sigo|soy|voy|pienso|lloro|duermo|odio|he|me \w+o",
    pronoun=r"me|m[ií]s?|conmigo",
    contrast=r"pero|a[uú]n|todav[ií]a|excepto|salvo|s[oó]lo|ahora|hoy|actualmente|lo que|ojal[aá]|sin embargo",
    cessation=r"ya|m[aá]s",
    templates=("No tengo {}", "Ya no tengo {}"),
    conjunction="ni",
)
_PORTUGUESE = _build_rules(
    denial=(
        r"(?:(?:eu )?(?:j[aá] n[aã]o|n[aã]o|nunca(?: mais)?|jamais) "
        r"(?:tenho|tive|sinto|sofro(?: de)?|apresento)(?: mais)?"
        r"(?: (?:nenhuma? |nada )?(?:d?[ei]s[st][eao]s?|d?[oa]s? seguintes?)(?: \w+)?)?"
        r"|(?:nenhuma? d\w+(?: \w+)?|(?:j[aá] )?n[aã]o) se aplicam?(?: a mim)?"
        r"|^(?:paciente )?nega(?=:))(?: (?:mais|agora|atualmente))?"
    ),
    possession=r"(?:os )?sintomas (?:d[aeo] (?:minha|meu) (?:melhor )?"
    r"(?:irm|filh|amig|namorad|espos|av[oóô]|ti[oa]|prim[oa]|colega|m[aã]e|pai|marido|mulher)\w*|del[ea]s?)",
    notice=r"bula|sinais de al(?:arme|erta)"
    r"|(?:efeitos \w+|sintomas) (?:mais )?(?:comuns|frequentes|poss[ií]veis)"
    r"|poss[ií]veis (?:efeitos|sintomas)",
    subject=r"eu|quero|queria|estou|t[oô]|tenho|sinto|consigo|posso|continuo|sou|vou|penso|durmo|odeio",
    pronoun=r"me|mim|meus?|minhas?|comigo",
    contrast=r"mas|por[eé]m|ainda|exceto|s[oó]|apenas|agora|hoje|atualmente|o que",
    cessation=r"j[aá]|mais",
    templates=("Não tenho {}", "Não tenho mais {}"),
    conjunction="nem",
)
_FRENCH = _build_rules(
    denial=(
        r"(?:je (?:n['’]ai|ne ressens|ne souffre) (?:pas|plus|jamais|aucune?|rien)(?: (?:eus?|eue?s?|ressentie?s?))?"
        r"(?: aucune?)?(?: (?:de|des))?(?: (?:ces|ceci|cela|ça|ce qui suit|les)(?: \w+){0,2}| \w+ suivante?s)?"
        r"|(?:aucune? de \w+(?: \w+)? )?ne me concernen?t?(?: pas| plus)?)(?: (?:du tout|maintenant|actuellement))?"
    ),
    possession=r"(?:les )?sympt[oô]mes de (?:ma|mon) (?:meilleure? )?"
    r"(?:s[oœ]e?ur|fr[eè]re|fil[sl]|ami|cop[ai]|mari|femme|m[eè]re|p[eè]re|cousin|coll[eè]gue|conjoint)\w*"
    r"|(?:ses|leurs) sympt[oô]mes",
    notice=r"signes d['’]al(?:arme|erte)"
    r"|(?:effets \w+|sympt[oô]mes) (?:les plus )?(?:courants|fr[eé]quents|possibles)",
    subject=r"je|j(?=['’])|jsuis|chui",
    pronoun=r"me|m(?=['’])|moi|mon|ma|mes",
    contrast=r"mais|pourtant|encore|toujours|sauf|seulement|juste|maintenant|aujourd|actuellement|ce qu[ei]",
    cessation=r"plus",
    templates=("Je n'ai pas de {}", "Je n'ai plus de {}"),
    conjunction="ni",
)
_GERMAN = _build_rules(
    denial=(
        r"ich (?:noch |aktuell |zurzeit )?(?:nicht(?: mehr)?|nie(?:mals)?) (?:habe?|hatte|sp[üu]e?re|leide|\w+ habe)"
        r"|(?:ich (?:habe?|hatte)|(?:habe?|hatte) ich) (?:noch |aktuell )?"
        r"(?:nicht|nie|(?:nichts|keine?s?) (?:davon|(?:von )?d\w+(?: \w+){0,2}))(?: mehr| gehabt)?"
        r"|(?:nichts|keine?s) davon trifft (?:auf mich )?zu"
        r"|(?:trifft|treffen) (?:auf mich )?nicht (?:mehr )?(?:auf mich )?zu"
        r"|^(?:patient(?:in)? )?verneint"
    ),
    possession=r"(?:die )?symptome (?:von )?meine[mrs] (?:besten )?"
    r"(?:schwester|bruder|sohn|tochter|freund|mann|frau|mutter|vater|partner|kolleg|om|op)\w*|(?:seine|ihre) symptome",
    notice=r"beipackzettel|warn(?:zeichen|signale)|(?:h[äa]e?ufige|m[öo]e?gliche|typische) (?:nebenwirkungen|symptome)",
    subject=r"ich|bin|habe?|will|kann|m[öo]e?chte|f[üu]e?hle",
    pronoun=r"mich|mir|mein\w*",
    contrast=r"aber|doch|trotzdem|immer noch|au[ßs]s?er|nur|jetzt|heute|aktuell|was",
    cessation=r"mehr",
    templates=("Ich habe keine {}", "Ich habe keine {} mehr"),
    conjunction="oder",
)

HEADING_RULES = (_ENGLISH, _SPANISH, _PORTUGUESE, _FRENCH, _GERMAN)
