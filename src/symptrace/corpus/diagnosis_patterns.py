"""Polars patterns for a stated diagnosis, which match lowercase ASCII text with a space for each apostrophe."""

from typing import NamedTuple


class DiagnosisPatterns(NamedTuple):
    """The wording in one language.

    Attributes:
        statement: Says that the writer was diagnosed.
        non_assertion: A denial, a wish or another person. It is removed before `statement` is searched for.
    """

    statement: str
    non_assertion: str


_ENGLISH_CONDITION = (
    r"depress(?:i+on|ive|ed)|dysthymi|bi-?polar|anxiety|anorexi|bulimi|schizo|psychosis|borderline|mental(?:ly)? ill"
    r"|(?:eating|mood|panic|personality|affective|stress) disorder|\b(?:mdd|ppd|c?ptsd|bpd|ocd|gad|adhd)\b"
)
# Allowing only these words between "I" and "diagnosed" excludes denials, wishes and third parties.
_FILLER = (
    r"(?:(?:m|ve|d|am|was|have|had|been|got|gotten|being|just|also|now|since|once|first|already|then|later|too"
    r"|myself|however|did get|were both|[a-z]+ly)[ ,]+)"
)
_MODIFIER = "own|official|formal|first|new|recent|current|clinical|major|severe|disorder|dual"
_ENGLISH_STATEMENT = "|".join(
    [
        rf"\b(?:i,? +{_FILLER}|im +|ive +){_FILLER}*(?:re-?)?diagnosed",
        rf"\bas (?:someone|somebody|a person) (?:who (?:has|is|was) )?{_FILLER}*diagnosed[^.!?\n]*\bi\b",
        rf"\b(?:i|im|ive) [^.!?\n]{{0,60}}(?:\band|\bbut|,) +{_FILLER}+diagnosed",
        rf"(?:^|[.!?\n] *|\b(?:after|since) (?:getting )?){_FILLER}*diagnosed (?:with|as|w/)[^.!?\n]*(?:[.!\n]|$)",
        r"\bdiagnosed me\b",
        rf"\bmy (?:(?:[a-z]*(?:{_ENGLISH_CONDITION})[a-z]*|{_MODIFIER}) ){{0,3}}diagnos[ie]s\b",
        rf"\b(?:i|ive) +{_FILLER}*(?:have|got|received|given) an? (?:[a-z]+ ){{0,2}}diagnosis",
        r"\bgave me (?:an?|the) (?:[a-z]+ ){0,2}diagnosis",
    ]
)
_RELATION = (
    r"(?:son|daughter|child|kid|wife|husband|partner|(?:girl|boy)?friend|mom|mum|mother|dad|father|sister|brother)"
)
_ENGLISH_NON_ASSERTION = "|".join(
    [
        r"(?:\b(?:if|wish|hope|whether|unless)|(?:n t|dont|not) think)(?: that)? i\b",
        r"(?:^|[.!?\n] *)(?:have|was|am) i\b",
        r"(?:\b(?:never|not|self|nearly|wrongly|falsely|incorrectly|mistakenly)|n t)[ -](?:[a-z]+ly )?diagnosed",
        r"\bdiagnosed (?:[a-z]+ )?(?:patients|clients|people)\b",
        rf"\b{_RELATION}(?:,| who [a-hj-z][a-z]*(?: (?:a|[a-z]{{2,}})){{0,5}},? (?:and|but)) {_FILLER}+diagnosed",
    ]
)

_OTHER_CONDITION = (
    r"depres(?:s?ion|sao|iv|sif|siv)|distimi|bipolar|bipolaire|ansiedad|anxiete|anxieux|boulimi|esquizo|psicos[ei]"
    r"|psychose|magersucht|(?:angst|ess|panik|zwangs|belastungs|personlichkeits)stoe?rung|psychisch\w* (?:er)?krank"
    r"|(?:enfermedad|doenca|maladie) mental|\b(?:tdah|tlp|tept|toc|tca|tspt|adhs|ptbs)\b"
    r"|(?:trastorno|transtorno|perturbacao|trouble)s? (?:\w+ ){0,3}(?:aliment|pani[cq]|personn?ali|obses|mental|humeur)"
)
CONDITION = f"{_ENGLISH_CONDITION}|{_OTHER_CONDITION}"
"""Names a mental condition in any of the languages."""
_NAMED_CONDITION = rf"(?:(?:tra\w+no|trouble) )?(?:de )?(?:{CONDITION})\w* (?:\w+ ){{0,2}}"
_STATEMENT_END = r"[^.!?\n]*(?:[.!\n]|$)"

# Spanish and Portuguese share words such as "fui diagnosticada", so each must also know the other's denials.
_IBERIAN_FILLER = r"(?:(?:ya|ja|tambien|tambem|recien|recem|hoy|hoje|ayer|ontem|sido|\w+mente)[ -])*"
_IBERIAN = DiagnosisPatterns(
    statement="|".join(
        [
            r"\bme (?:l[ao] )?(?:(?:han?|habian?|fue|foi|tienen|acaban? de) )?"
            r"diagnostic(?:ar[oa][nm]|ou?|ad[oa]|ar|an)\b",
            r"\b(?:acaban? de|tras|al|despues de) diagnosticarme\b|\bdiagnostic(?:ou|aram)-me\b|\bfoi-me diagnosticad",
            rf"\b(?:fui|estoy|estuve|soy|he sido|sou|estou|to|(?:acabo|acabei) de ser) "
            rf"{_IBERIAN_FILLER}diagnosticad[oa]",
            r"\bllevo (?:\w+ ){1,3}diagnosticad[oa]",
            rf"(?:^|[.!?\n] *){_IBERIAN_FILLER}diagnosticad[oa] (?:con|com|de) {_STATEMENT_END}",
            r"\b(?:mi|meu) (?:(?:propi|propri|primer|primeir|nuev|nov|ultim)o? )?diagnostico\b",
            r"\b(?:tengo|tuve|tenho|tive|rec[ie]bi|he recibido|me (?:dieron|dio|han? dado|deram|deu))"
            r" (?:(?:un|um|el|o) )?diagnostico\b",
            rf"\b(?:tengo|tenho) (?:u[nm]a? )?{_NAMED_CONDITION}diagnosticad|\b(?:tengo|tenho) diagnosticad[oa]",
        ]
    ),
    non_assertion="|".join(
        [
            r"\b(?:no|nao|nunca|jama[is]s?|ni|nem|nadie|ninguem|ningun \w+|nenhum \w+|tampoco|si|ojala"
            r"|(?:no creo|nao acho|espero) que|se eu)"
            r" (?:(?:yo|eu|se|a mi) )?(?:me|fui|estoy|soy|he|sou|estou|to|tengo|tenho|tuve|tive|rec[ie]bi)\b",
            r"\b(?:no|nao|nunca|mal|auto|sin|sem|errone?amente|erradamente)[ -]diagnostic\w+",
            r"\bdiagnostic\w+ (?:mal|errado|errone\w+|por (?:error|engano|erro))\b",
            r"\ba mi \w+ me l[ao]\b",
        ]
    ),
)

_FRENCH_FILLER = r"(?:(?:deja|aussi|enfin|bien|meme|ensuite|[a-z]+ment) )*"
_FRENCH = DiagnosisPatterns(
    statement="|".join(
        [
            rf"\b(?:j ?ai|j avais|je viens d|je suis|jsuis|j etais) {_FRENCH_FILLER}(?:(?:ete|etre) {_FRENCH_FILLER})?"
            r"diagnostiquee?\b",
            rf"\bm (?:a|ont|avait|avaient) {_FRENCH_FILLER}(?:ete )?diagnostiquee?\b|\bvien\w+ de me diagnostiquer",
            r"\bje me suis fait diagnostiquer|\bmon (?:(?:propre|premier|nouveau|dernier) )?diagnosti[cq]",
            rf"(?:^|[.!?\n] *){_FRENCH_FILLER}diagnostiquee? (?:avec |d une? )?(?:{CONDITION}){_STATEMENT_END}",
            rf"\b(?:j ?ai {_FRENCH_FILLER}(?:recu |eu )?|m (?:a|ont) (?:pose|donne) )(?:un|le) diagnostic",
            rf"\bj ?ai une? {_NAMED_CONDITION}diagnostique",
        ]
    ),
    non_assertion="|".join(
        [
            r"\bne m\b|\b(?:si|(?:pense|crois) pas qu(?:e)?) (?:j ?ai|j|je|on m)\b",
            r"\b(?:non|pas|jamais|mal|auto|faussement)[ -]diagnosti\w+|\bdiagnosti\w+ (?:a tort|par erreur)",
        ]
    ),
)

_GERMAN_GAP = r"(?:[a-z0-9-]+ ){0,10}"
_GERMAN = DiagnosisPatterns(
    statement="|".join(
        [
            rf"\b(?:mir|ich (?:wurde|bin)|(?:wurde|bin) ich|hat mich|(?:dass|seit|als|nachdem) ich) {_GERMAN_GAP}"
            r"diagnostiziert\b",
            r"\bmeiner? (?:(?:erste|neue|offizielle|aktuelle)n? )?[a-z-]*diagnosen?\b",
            rf"\b(?:ich (?:habe?|hatte|bekam|erhielt)|(?:habe?|hatte|bekam|erhielt|seit) ich) {_GERMAN_GAP}"
            r"(?:(?:die|eine) (?:\w+ )?[a-z-]*diagnose|diagnostizierten?|diagnostiziert bekommen)\b",
            rf"(?:^|[.!?\n] *)(?:habe? {_GERMAN_GAP}die diagnose|(?:wurde {_GERMAN_GAP})?diagnostiziert mit) "
            rf"{_STATEMENT_END}",
        ]
    ),
    non_assertion="|".join(
        [
            r"\b(?:nie|niemals|nicht|kein\w*|niemand|ohne|falsch|faelschlich\w*|falschlich\w*) (?:\w+ ){0,4}diagnos\w+",
            r"\bselbst ?diagnos\w+|\bfehldiagnos\w+|\bdiagnose (?:von )?(?:mein|sein|ihr)e[mrs]\b",
            r"\b(?:ob|wenn|falls|wunschte|hoffe),? (?:man )?(?:ich|bei mir|mir)\b",
            r"\b(?:er|sie|ihm|ihr|weil|(?:mein|sein|ihr|unser|ein)\w* (?:\w+ )?"
            r"(?:sohn|tochter|kind|frau|mann|partner|freund|mutter|mama|vater|papa|schwester|bruder|patient)\w*)"
            r" (?:(?:mit|eine?|die|wurde|\w+ung|\w+ion\w*) )*diagnos\w+",
            r"\bbei (?:ihm|ihr|(?:mein|sein|ihr|unser|ein)e[mr])\b",
        ]
    ),
)

DIAGNOSIS_PATTERNS = (DiagnosisPatterns(_ENGLISH_STATEMENT, _ENGLISH_NON_ASSERTION), _IBERIAN, _FRENCH, _GERMAN)
