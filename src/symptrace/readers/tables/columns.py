"""Column roles, and the lookup of a role's column by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.utils.formatting import format_truncated_list, format_value


class ColumnRole(StrEnum):
    """The meaning of a column in a table of posts. The value is its key in the read summary and in a record batch."""

    SUBJECT = "subject"
    TEXT = "text"
    TITLE = "title"
    TIME = "time"
    LABEL = "label"
    ID = "id"
    TIMEZONE = "timezone"
    TIME_OF_DAY = "clock"
    """The time of day, in a table whose `TIME` column holds only the date."""
    PLATFORM = "platform"
    KIND = "kind"
    CONVERSATION = "conversation"


COLUMN_ALIASES = {
    ColumnRole.SUBJECT: "subject subject_id participant participant_id user_id author_id author user username "
    "user_name screen_name user_screen_name author_name account_id account nick handle patient_id patient person_id "
    "person respondent_id respondent individual redditor uid",
    ColumnRole.TEXT: "text post_text full_text body selftext content tweet_text tweet comment_text comment_body "
    "post_body post_content message post comment writing sentence posts tweets status_text",
    ColumnRole.TITLE: "title post_title submission_title headline",
    ColumnRole.TIME: "created_utc unix_timestamp created_at post_created timestamp datetime time date created "
    "posted_at posted published published_at post_date post_time date_posted date_created created_time created_date "
    "creation_date time_utc date_utc timestamp_utc timestamp_ms posted_on created_on",
    ColumnRole.LABEL: "label subject_label user_label class depressed is_depressed depression at_risk risk truth "
    "ground_truth golden_truth gold target labels group condition",
    ColumnRole.ID: "comment_id post_id tweet_id status_id message_id id_str",  # a bare "id" is often the row number
    ColumnRole.TIMEZONE: "utc_offset gmt_offset utc_offset_minutes utc_offset_hours utc_offset_seconds timezone tz "
    "timezone_name tz_name timezone_offset tz_offset zone offset",
    ColumnRole.PLATFORM: "platform",
    ColumnRole.KIND: "kind",
    ColumnRole.CONVERSATION: "conversation conversation_id",
}
"""The default column names of each role, in order of preference."""
_TRANSLATED_ALIASES = {
    ColumnRole.SUBJECT: "sujeto sujeito sujet id_sujeto id_sujeito id_sujet participante id_participante "
    "id_del_participante id_do_participante id_participant id_du_participant teilnehmer teilnehmerin teilnehmer_id "
    "teilnehmer_in proband probandin proband_id probanden_id versuchsperson id_usuario id_de_usuario id_do_usuario "
    "usuario_id id_utilisateur benutzer_id nutzer_id autor autora auteur autrice autorin verfasser usuario usuaria "
    "utilizador utilisateur benutzer nutzer nombre_de_usuario nome_de_usuario nom_d_utilisateur benutzername "
    "nutzername paciente id_paciente patientin patienten_id",
    ColumnRole.TEXT: "texto texte contenido conteúdo contenu inhalt cuerpo corpo corps mensaje mensagem nachricht "
    "publicación publicação postagem beitrag comentario commentaire kommentar tuit frase satz eintrag",
    ColumnRole.TITLE: "título titre titel überschrift asunto assunto betreff",
    ColumnRole.TIME: "fecha_y_hora fecha_hora data_e_hora data_hora date_et_heure date_heure datum_und_uhrzeit "
    "datum_uhrzeit marca_temporal marca_de_tiempo carimbo_de_data_hora horodatage horodateur zeitstempel zeitpunkt "
    "fecha datum fecha_de_publicación fecha_publicación fecha_de_creación fecha_creación data_de_publicação "
    "data_da_publicação data_publicação data_de_criação data_criação date_de_publication date_publication "
    "date_de_création date_création erstellt erstellt_am erstellungsdatum veröffentlicht_am hora heure uhrzeit zeit",
    ColumnRole.LABEL: "etiqueta rótulo étiquette clase classe klasse depresión depressão deprimido déprimé depressiv "
    "riesgo risco risque risiko grupo groupe gruppe condición condição bedingung",
    ColumnRole.TIMEZONE: "zona_horaria huso_horario fuso_horário fuseau_horaire zeitzone",
    ColumnRole.PLATFORM: "plataforma plateforme plattform",
}
"""The Spanish, Portuguese, French and German names, which rank below the English ones."""
_OPTION_NAMES = {
    ColumnRole.SUBJECT: "subject_column",
    ColumnRole.TEXT: "text_column",
    ColumnRole.TITLE: "title_column",
    ColumnRole.TIME: "time_column",
    ColumnRole.LABEL: "label_column",
    ColumnRole.TIMEZONE: "timezone_column",
}
"""The field of `ReadOptions` that selects the column of a role."""
_MAX_DUPLICATE_SUFFIX_LENGTH = 16
_MAX_NAMES_IN_MESSAGE = 12


@lru_cache(maxsize=1 << 12)
def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, without accents, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFD", name)).casefold()


_ALIAS_RANKS = {
    role: {
        normalize_column_name(alias): rank
        for rank, alias in enumerate(f"{aliases} {_TRANSLATED_ALIASES.get(role, '')}".split())
    }
    for role, aliases in COLUMN_ALIASES.items()
}


def get_column_option(options: ReadOptions, role: ColumnRole) -> str | None:
    """Return the column name that `options` specifies for `role`, or None if it specifies none."""
    return getattr(options, _OPTION_NAMES[role]) if role in _OPTION_NAMES else None


def get_column_parameter(role: ColumnRole) -> Parameter:
    """Return the parameter that selects the column of `role`. `ID` and `TIME_OF_DAY` have none."""
    return Parameter(_OPTION_NAMES[role])


def find_candidate_columns(names: Sequence[str], role: ColumnRole, options: ReadOptions) -> list[str]:
    """Return the `names` that could have `role`, in order of preference.

    If `options` specifies a column for `role`, only that name matches. Otherwise the role's aliases match, except
    those that `options` assigns to another role.
    """
    if (specified_name := get_column_option(options, role)) is not None:
        return _match_column_name(names, specified_name)
    ranks = _ALIAS_RANKS[role]
    candidates = [name for name in names if normalize_column_name(name) in ranks]
    if not candidates:
        return []
    specified_names = (get_column_option(options, other_role) for other_role in _OPTION_NAMES)
    assigned_keys = {normalize_column_name(name) for name in specified_names if name is not None}
    candidates = [name for name in candidates if normalize_column_name(name) not in assigned_keys]
    return sorted(candidates, key=lambda name: ranks[normalize_column_name(name)])


def _match_column_name(names: Sequence[str], specified_name: str) -> list[str]:
    """Return the exact matches of `specified_name` or, if there are none, the matches after normalization."""
    if exact_matches := [name for name in names if name.rstrip() == specified_name.rstrip()]:
        return exact_matches
    key = normalize_column_name(specified_name)
    return [name for name in names if normalize_column_name(name) == key] if key else []


def make_unique(names: Iterable[str]) -> list[str]:
    """Append spaces to repeated `names`, so that each column can be selected. `normalize_column_name` ignores them."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        suffix = " " * min(counts[name], _MAX_DUPLICATE_SUFFIX_LENGTH)
        unique_names.append(name + suffix if name else name)
        counts[name] += 1
    return unique_names


def build_missing_column_error(
    names: Sequence[str], role: ColumnRole, options: ReadOptions, location: str
) -> InputError:
    """Return the error for the table at `location`, whose column `names` include none for `role`."""
    specified_name = get_column_option(options, role)
    problem = f"there is no column {specified_name!r}" if specified_name else f"found no {role} column"
    return InputError(
        t"{location}: {problem} among {format_column_names(names)}. "
        t"Name the {role} column with {get_column_parameter(role)}."
    )


def format_column_names(names: Sequence[str]) -> str:
    """Return the first few `names`, quoted, for a message. Internal columns, which start with NUL, are omitted."""
    quoted_names = (format_value(name) for name in names if not name.startswith("\0"))
    return format_truncated_list(quoted_names, _MAX_NAMES_IN_MESSAGE) or "no columns"
