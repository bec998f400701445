"""Separates what a WhatsApp sender typed from what the app wrote under their name.

iOS marks its own text with U+200E, in every language. Android does not, so its text is recognised by its form or, where
it has none, by its wording.
"""

import polars as pl

from symptrace.corpus.summary import SkipReason
from symptrace.readers.exports.whatsapp_times import MARK

_IOS_MARK = r"[\u200e\u200f]"
_NON_LATIN_LETTER = r"[\p{L}--\p{Latin}]"
_LINE_END = rf"{MARK}*[ \t]*(?:\n|$)"
_ATTACHED_LABELS = (
    "file attached|archivo adjunto|arquivo anexado|ficheiro anexado|fichier joint|datei angehängt|file allegato|"
    rf"bestand bijgevoegd|dosya ekli|file terlampir|{_NON_LATIN_LETTER}[^()\n]*"
)
_FILE_NAME = r"[^\n]*\.[a-z][a-z0-9]{1,4}"
_MEDIA_LINE = "|".join(
    [
        rf"<(?:\p{{L}}[\p{{L}}\p{{M}}]*[ :][^<>\n]+|{_NON_LATIN_LETTER}[^<>\n]*)>",  # <Media omitted>
        r"(?:img|vid|aud|ptt|stk|doc)-\d{8}-wa\d+\.?\w* \([^()\n]+\)",
        rf"{_FILE_NAME}{MARK}* \((?:{_ATTACHED_LABELS})\)(?:\n{_FILE_NAME})?",  # a document repeats its name
        r"[^\n]*:\s*https://(?:maps\.google\.com/\?q=|foursquare\.com/v/)\S+",
        r"(?:image|video|audio|sticker|gif|document|contact card) omitted",
        r"(?:imagen|video|audio|sticker|gif|documento|imagem|vídeo|áudio|figurinha) (?:omitid|ocultad)[ao]",
        r"(?:image|vidéo|audio|sticker|gif|document) (?:absente?|omise?|retirée?)",
        r"(?:bild|video|audio|sticker|gif|dokument) weggelassen",
        "live location shared|ubicación en tiempo real compartida|localização em tempo real compartilhada",
        "position en direct partagée|live-standort wird geteilt",
    ]
)
_MEDIA_PREFIX = rf"(?i)^{MARK}*(?:{_MEDIA_LINE}){_LINE_END}|^null$"
PLACEHOLDER_PATTERN = rf"^(?:{_IOS_MARK}\p{{L}}|<\p{{Lu}}\w+ [^<>\n]+>\s*$)"
"""The start of a text that the app wrote, on iOS or on Android."""
_IOS_ATTACHMENT_SUFFIX = rf"(?s)^{_FILE_NAME}(?: •[^\n]*)? {_IOS_MARK}.*| ?{_IOS_MARK}[^\n\u200e\u200f]*$"
"""All of a document's description, or the label after the caption of a photo."""
_DELETED_TEXTS = (
    "this message was deleted|you deleted this message|se eliminó este mensaje|eliminaste este mensaje|"
    "este mensaje fue eliminado|(?:es[st]a )?mensagem (?:foi )?(?:apagada|eliminada)|"
    "(?:você )?(?:apagou|eliminou) es[st]a mensagem|ce message a été supprimé|vous avez supprimé ce message|"
    "diese nachricht wurde gelöscht|du hast diese nachricht gelöscht|questo messaggio è stato eliminato|"
    "hai eliminato questo messaggio|dit bericht is verwijderd|данное сообщение удалено|تم حذف هذه الرسالة"
)
_NOTICE_TEXTS = (
    "missed (?:group )?(?:voice|video) call|(?:llamada(?: de voz)?|videollamada) perdida|"
    "(?:chamada|ligação) de (?:voz|vídeo) perdida|appel (?:vocal|vidéo) manqué|verpasster (?:sprach|video)anruf|"
    "(?:waiting for this message|esperando (?:este|el) mensaje|aguardando (?:esta )?mensagem|en attente de ce message|"
    r"warte auf diese nachricht)(?:\. (?:this may|esto puede|is[st]o pode|essa ação pode|cela|ceci|das kann) [^\n.]+)?|"
    r"messages (?:and calls|to this \w+) are [^\n]*end-to-end encrypt[^\n]*|"
    r"[^\n]*\. (?:tap to|toca para|toque para|appuyez pour|tippe,? (?:um|zum)) [^\n.]+"
)
_POLL = rf"(?s)^{MARK}*\p{{Lu}}+ ?:\n.*\n{MARK}*\p{{Lu}}+ ?: [^\n]*\(\d+ [^\n()]+\)$"
_EDITED_SUFFIX = (
    rf"(?i)(?: ?{_IOS_MARK}<[^<>\n]+>| {MARK}?<[^<>\n]*(?:edit|modifi|bearbeit|bewerkt|{_NON_LATIN_LETTER})[^<>\n]*>)$"
)
_MENTION = r"@\u2068[^\u2069\n]*\u2069 ?|\B@\+?\d{7,}\b ?"
"""WhatsApp writes a mention as the contact's name or number."""


def extract_own_text(messages: pl.DataFrame, is_ios: bool) -> pl.DataFrame:
    """Return `messages` with only the typed words in `text`, and with `skip_reason` where something was removed.

    Args:
        messages: `text`, and `is_attachment`, which is true if the header starts with U+200E.
        is_ios: Whether the chat has iOS's headers.
    """
    text = pl.col("text")
    messages = messages.with_columns(
        text.str.strip_chars().str.replace_all(r"[ \t]+\n", "\n").str.replace(_EDITED_SUFFIX, "")
    )
    is_marked = text.str.contains(rf"^(?:{_IOS_MARK}|\?\p{{Lu}}\w+ \w)") & is_ios
    is_attachment = pl.col("is_attachment") & is_ios
    messages = messages.with_columns(
        is_deleted=text.str.contains(rf"(?i)^{MARK}*(?:{_DELETED_TEXTS})\.?$"),
        is_notice=(is_marked & ~is_attachment) | text.str.contains(rf"{_POLL}|(?i)^{MARK}*(?:{_NOTICE_TEXTS})\.?$"),
        is_media=is_attachment | text.str.contains(_MEDIA_PREFIX) | (text == ""),
    )
    caption = text.str.replace(_MEDIA_PREFIX, "")
    caption = pl.when(is_attachment).then(caption.str.replace(_IOS_ATTACHMENT_SUFFIX, "")).otherwise(caption)
    messages = _replace_text(messages, "is_media", caption)
    own_text = text.str.replace_all(_MENTION, "").str.strip_chars(" \n\t\u200e\u200f")
    reasons = {
        "is_deleted": SkipReason.DELETED,
        "is_notice": SkipReason.NOTICES,
        "is_media": SkipReason.MEDIA,
    }
    return messages.with_columns(
        text=pl.when(pl.col("is_deleted") | pl.col("is_notice")).then(pl.lit("")).otherwise(own_text),
        skip_reason=pl.coalesce(pl.when(name).then(pl.lit(reason.value)) for name, reason in reasons.items()),
    ).drop(*reasons)


def _replace_text(messages: pl.DataFrame, mask_name: str, text: pl.Expr) -> pl.DataFrame:
    """Evaluate the slow expression `text` only on the rows where the column `mask_name` is true."""
    indices = messages[mask_name].arg_true()
    return messages.with_columns(messages["text"].scatter(indices, messages[indices].select(text).to_series()))
