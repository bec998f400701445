"""Detects the notices that Messenger and Instagram store as the text of a person's message."""

import re
from functools import lru_cache

_EMOJI = r"[^\w\s]{1,16}"
_NAME = r"[^\n.,!?]{1,60}"
_REACTIONS = (
    rf"liked a message|reacted {_EMOJI} to (?:your|a|their|his|her) message",
    rf"(?:le|te) (?:gustó|ha gustado) un mensaje|(?:reaccionó|ha reaccionado) (?:con )?{_EMOJI} a tu mensaje",
    rf"(?:curtiu|gostou de) uma mensagem|reagiu (?:com )?{_EMOJI} [aà] (?:sua|tua) mensagem",
    rf"a aimé un message|a réagi (?:avec |par )?{_EMOJI} à votre message|a réagi à votre message avec {_EMOJI}",
    rf"gefällt eine nachricht|hat mit {_EMOJI} auf deine nachricht reagiert",
    rf"vindt een bericht leuk|heeft (?:met )?{_EMOJI} (?:gereageerd op je bericht|op je bericht gereageerd)",
    r"(?:the )?(?:video|audio) (?:call|chat) ended|(?:started|missed) an? (?:video|audio) (?:call|chat)",
    r"[\w.]{1,30} wasn['’]t notified about this message because they['’]re in quiet mode",
    r"you are now connected on messenger|say hi to your new facebook friend, [^\n]{1,60}",
    r"you can now (?:message and call|call) each other and see info\w* like active status[^\n]{1,60}",
)
"""Notices that may lack a subject and a final period."""
_ATTACHMENTS = (
    r"(?:sent|shared) (?:an?|\d+) (?:attachment|photo|video|link|sticker|gif|story|post|reel|voice message"
    r"|(?:live )?location)s?",
    r"(?:envió|enviaste|has? enviado) un (?:archivo adjunto|enlace)|(?:compartió|compartiste) una historia",
    r"(?:enviou|enviaste) um (?:anexo|link)|compartilhou um story",
    r"(?:a|avez) envoyé (?:une pièce jointe|un lien)|(?:a|avez) partagé une story",
    r"(?:hat|hast) einen (?:anhang|link) gesendet",
    r"(?:heeft|hebt) een bijlage (?:verzonden|gestuurd)|hai? inviato un allegato",
)
_EVENTS = (
    rf"unsent a message|(?:un)?pinned a message|(?:created|left) the group|waved at {_NAME}",
    r"named the group [^\n]{1,200}|(?:changed|removed) the group (?:photo|name[^\n]{0,200})",
    rf"added {_NAME} to the group|removed {_NAME} from the group",
    r"(?:set|cleared) (?:the|your|his|her|their)(?: own)? nickname[^\n]{0,160}",
    r"changed the (?:chat )?(?:theme|colors?)(?: to [^\n]{1,60})?",
    rf"set the (?:emoji|quick reaction) to {_EMOJI}",
    r"created a poll: [^\n]{1,200}|(?:voted for|removed your vote for|changed your vote to) \"[^\n]{1,200} the poll.*",
    rf"(?:started|joined) (?:an?|the) (?:video |audio )?(?:call|chat)|missed a (?:video )?(?:call|chat) \w+ {_NAME}",
)
_TRANSLATED_EVENTS = (
    rf"(?:añad|agreg|elimin)\w+ a {_NAME} (?:al|del) grupo|(?:creó|abandonó) el grupo",
    r"(?:cambi|establec|defini|borr)\w+ (?:el|tu|su) (?:propio )?apodo [^\n]{1,160}",
    r"(?:cambió|cambiaste) (?:el nombre del grupo|la foto del grupo|el tema) ?[^\n]{0,200}",
    r"(?:anuló|anulaste) el envío de un mensaje",
    rf"adicionou {_NAME} ao grupo|removeu {_NAME} do grupo|criou o grupo|cancelou o envio de uma mensagem",
    r"(?:definiu|alterou|apagou) (?:o|seu|o seu) (?:próprio )?apelido [^\n]{1,160}",
    r"(?:nomeou o grupo como|deu ao grupo o nome de|(?:alterou|mudou) (?:a foto do grupo|o tema)) ?[^\n]{0,200}",
    rf"(?:a|avez) (?:ajouté {_NAME} au|retiré {_NAME} du|(?:créé|quitté) le) groupe|(?:a|avez) retiré un message",
    r"(?:a|avez) (?:(?:défini|modifié|effacé) (?:le|votre|son) pseudo|nommé le groupe|changé le thème) [^\n]{1,200}",
    rf"(?:hat|hast) (?:{_NAME} (?:zur Gruppe hinzugefügt|aus der Gruppe entfernt)|die Gruppe (?:erstellt|verlassen))",
    r"(?:hat|hast) (?:(?:den|deinen) Spitznamen [^\n]{1,160} (?:festgelegt|geändert)|eine Nachricht zurückgerufen)",
)
_SUBJECTLESS_EVENTS = (
    rf"(?:añadiste|agregaste) a {_NAME} al grupo|eliminaste a {_NAME} del grupo|creaste el grupo",
    r"(?:cambiaste|estableciste|definiste) (?:el apodo de|tu (?:propio )?apodo|el nombre del grupo) [^\n]{1,200}",
    "anulaste el envío de un mensaje",
)
"""Spanish omits the pronoun."""
_CALLS = (
    "(?:inició|iniciaste) (?:una (?:video)?llamada(?: de (?:audio|voz|video))?|un (?:video)?chat(?: de video)?)",
    "iniciou uma (?:ligação|chamada) de (?:áudio|voz|vídeo)",
    "(?:a|avez) (?:lancé|démarré) une? (?:appel|discussion) (?:audio|vidéo|vocal)",
    "(?:hat|hast) einen (?:audio|video|sprach)-?(?:anruf|chat) gestartet",
    "(?:ahora|ya) (?:estáis|están) conectados en messenger|vocês agora estão conectados no messenger",
    "vous êtes (?:maintenant|désormais) en contact sur messenger|ihr seid jetzt im messenger verbunden",
)
"""These too may lack a subject and a final period."""
_SECOND_PERSON = "you|tú|você|vous|du|je|jij"
_ATTACHMENT_NOTICE = re.compile(rf"(?:[^\n]{{1,60}} )?(?:{'|'.join(_ATTACHMENTS)})\.?", re.IGNORECASE)
_MAX_NOTICE_LENGTH = 300


def is_notice(text: str, sender: str, has_attachment: bool) -> bool:
    """Return whether all of `text` is one of Meta's sentences about an action of `sender`.

    Args:
        text: The message's repaired text, without outer spaces.
        sender: The sender's name. A notice calls them by that name, their first name or "you".
        has_attachment: Whether the message has media or a link. Its notice may then use any nickname.
    """
    if len(text) > _MAX_NOTICE_LENGTH:
        return False
    return bool(_compile_notice(sender).fullmatch(text) or (has_attachment and _ATTACHMENT_NOTICE.fullmatch(text)))


@lru_cache(maxsize=8)
def _compile_notice(sender: str) -> re.Pattern[str]:
    actor = rf"(?:{_SECOND_PERSON}|{re.escape(sender)}|{re.escape(sender.partition(' ')[0])}) "
    return re.compile(
        rf"(?:{actor})?(?:{'|'.join(_REACTIONS + _CALLS)})\.?"
        rf"|(?:{actor})?(?:{'|'.join(_ATTACHMENTS + _SUBJECTLESS_EVENTS)})\."
        rf"|{actor}(?:{'|'.join(_EVENTS + _TRANSLATED_EVENTS)})\.",
        re.IGNORECASE,
    )
