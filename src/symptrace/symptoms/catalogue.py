"""The symptoms and their keywords. The catalogue is a TOML file, which users can replace with their own."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from symptrace.exceptions import InputError
from symptrace.io.files import PathLike
from symptrace.io.serialization import Tree

DATA_DIRECTORY = Path(__file__).parent / "data"
SUICIDAL_THOUGHTS_ID = "suicidal_thoughts"
PHQ9_GROUPS = {
    1: "Interest and pleasure",
    2: "Low mood and hopelessness",
    3: "Sleep",
    4: "Energy",
    5: "Appetite",
    6: "Feeling bad about oneself",
    7: "Concentration",
    8: "Restlessness",
    9: "Thoughts of death or self-harm",
}
_RESERVED_COLUMNS = {"subject", "post", "time", "overall", "symptoms", "posts", "assessed", "window", "language"}


@dataclass(frozen=True)
class Symptom:
    """An entry of a catalogue.

    Attributes:
        id: The name of its column in tables.
        name: Its display name.
        keywords: Lower-case words, for the keyword retriever and the symptom vote.
        phq9: Its key in `PHQ9_GROUPS`, or None if it belongs to no group.
        top: Whether the published SBC-TOP ensemble includes it.
    """

    id: str
    name: str
    keywords: tuple[str, ...]
    phq9: int | None = None
    top: bool = False

    def to_tree(self) -> Tree:
        return {"id": self.id, "name": self.name, "keywords": list(self.keywords), "phq9": self.phq9, "top": self.top}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(
            id=tree["id"], name=tree["name"], keywords=tuple(tree["keywords"]), phq9=tree["phq9"], top=tree["top"]
        )


def read_catalogue(path: PathLike | None = None) -> tuple[Symptom, ...]:
    """Return the symptoms in the TOML file `path`, or those of the built-in catalogue if `path` is None.

    Raises:
        InputError: The file is not a valid catalogue.
    """
    file_path = Path(path or DATA_DIRECTORY / "catalogue.toml")
    try:
        tables = tomllib.loads(file_path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file_path}: {error}. A catalogue is a TOML file in UTF-8; see docs/methods.md.") from None
    if not tables:
        raise InputError(f'{file_path}: there is no symptom. Write each as [id] with keywords = ["word"].')
    return tuple(_parse_symptom(file_path, symptom_id, table) for symptom_id, table in tables.items())


def _parse_symptom(path: Path, symptom_id: str, table: object) -> Symptom:
    keywords = table.get("keywords") if isinstance(table, dict) else None
    if not isinstance(table, dict) or not isinstance(keywords, list) or not keywords:
        raise InputError(f'{path}: [{symptom_id}] has no list of keywords. Write it as keywords = ["word"].')
    for keyword in keywords:
        if not (isinstance(keyword, str) and keyword.isalpha()):
            raise InputError(f"{path}: the keyword {keyword!r} of [{symptom_id}] is not one word. Use letters only.")
    if symptom_id in _RESERVED_COLUMNS or not symptom_id.isidentifier():
        raise InputError(f"{path}: [{symptom_id}] cannot name a column. Choose another id, of letters and underscores.")
    phq9 = table.get("phq9")
    if phq9 not in (None, *PHQ9_GROUPS):
        raise InputError(f"{path}: phq9 of [{symptom_id}] must be a number from 1 to 9, or omitted, not {phq9!r}.")
    return Symptom(
        id=symptom_id,
        name=str(table.get("name", symptom_id)),
        keywords=tuple(keyword.lower() for keyword in keywords),
        phq9=phq9,
        top=bool(table.get("top")),
    )


SYMPTOMS = read_catalogue()
SYMPTOM_IDS = tuple(symptom.id for symptom in SYMPTOMS)
