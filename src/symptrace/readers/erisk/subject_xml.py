"""Parses eRisk's subject XML.

Files in exactly the organisers' layout take a fast path through Polars string operations. All others go to lxml.
"""

import html
import io
import re
from collections.abc import Sequence

import polars as pl

from symptrace.corpus import limits
from symptrace.exceptions import InputError
from symptrace.readers.tables.timezones import Timezone, parse_local_times

_COLUMN_BY_TAG = {"TITLE": "title", "DATE": "time", "TEXT": "text"}
_TOKEN_OFFSET_BY_TAG = {"TITLE": 1, "DATE": 3, "TEXT": 7}
"""The position of each opening tag after <WRITING>, in a canonical document that is split at "<"."""
_WRITINGS_SCHEMA = {"file": pl.UInt32, "title": pl.String, "time": pl.String, "text": pl.String}

_SPACE = r"[ \t\r\n]*"
_VALUE = r"(?:[^<&\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]|&(?:amp|lt|gt|quot|apos);)*"
_WRITING = "".join(f"<{tag}>{_VALUE}</{tag}>{_SPACE}" for tag in ("TITLE", "DATE", "INFO", "TEXT"))
_CANONICAL_DOCUMENT = (
    rf"""^(?:<\?xml version=["']1\.0["'](?: encoding=["'](?:utf|UTF)-8["'])? ?\?>)?{_SPACE}<INDIVIDUAL>{_SPACE}"""
    rf"<ID>[ \t\r\n[:word:].-]*</ID>{_SPACE}(?:<WRITING>{_SPACE}{_WRITING}</WRITING>{_SPACE})*</INDIVIDUAL>{_SPACE}$"
)
"""A match proves that a file is well-formed, and that every "<" in a writing opens one of its ten tags, in order."""
_XML_REPLACEMENTS = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "\r\n": "\n", "\r": "\n"}
_DAMAGED_REFERENCE = r"[ &](?:#[0-9]{2,7}|#x[0-9a-fA-F]{2,6}|amp|lt|gt|quot|apos|nbsp);"
_MAX_FAST_PATH_BYTES = 30_000_000
"""On larger files, lxml needs far less memory."""


def is_subject_xml(head: str) -> bool:
    """Return whether `head`, the start of an XML file, belongs to a subject file.

    A file with no recognisable element counts as one, so that an empty or damaged file is rejected and not skipped.
    """
    has_subject_element = re.search(r"<(!DOCTYPE\s+)?INDIVIDUAL\b|<(ID|WRITING)>", head) is not None
    return has_subject_element or not re.search(r"<[A-Za-z]+[\s>]", head)


def parse_subjects(
    documents: Sequence[bytes], locations: Sequence[str], timezone: Timezone | None = None
) -> tuple[list[str], pl.DataFrame]:
    """Parse subject XML files.

    Args:
        documents: The contents of each file.
        locations: Each file's name in error messages.
        timezone: The zone of the times that have none. Default: UTC.

    Returns:
        Each file's <ID>, or "" if it has none, and a frame of all writings in document order, with the columns `file`
        (an index into `documents`), `title`, `time` and `text`.

    Raises:
        InputError: A file is malformed, has a DTD, or has an invalid date.
    """
    fast_path_documents = [data if len(data) < _MAX_FAST_PATH_BYTES else b"" for data in documents]
    id_by_file, writings = _parse_canonical_documents(fast_path_documents)
    lxml_frames = []
    for file_index, data in enumerate(documents):
        if file_index not in id_by_file:
            id_by_file[file_index], columns = _parse_with_lxml(data, locations[file_index])
            file_indices = [file_index] * len(columns["text"])
            lxml_frames.append(pl.DataFrame({"file": file_indices} | columns, _WRITINGS_SCHEMA))
    if lxml_frames:
        writings = pl.concat([writings, *lxml_frames]).sort("file", maintain_order=True)

    def format_writing_location(row_index: int) -> str:
        file_index = writings["file"][row_index]
        first_row_index = writings["file"].search_sorted(file_index, "left")
        return f"{locations[file_index]}, writing {row_index - first_row_index + 1}"

    times = parse_local_times(writings["time"].str.strip_chars(), format_writing_location, timezone)
    text_columns = [repair_references(writings[name]).str.strip_chars() for name in ("title", "text")]
    subject_ids = [id_by_file[file_index] for file_index in range(len(documents))]
    return subject_ids, writings.with_columns(*text_columns, time=times)


def repair_references(texts: pl.Series) -> pl.Series:
    """Decode character references that were escaped twice or whose "&" became a space, as in "it #8217;s"."""
    row_indices = texts.str.contains(_DAMAGED_REFERENCE).arg_true()
    damaged_texts = texts.gather(row_indices)
    references = damaged_texts.str.extract_all(_DAMAGED_REFERENCE).explode().drop_nulls().unique()
    replacements = {reference: character for reference in references if (character := _decode_reference(reference))}
    return texts.scatter(row_indices, damaged_texts.str.replace_many(replacements)) if replacements else texts


def _decode_reference(reference: str) -> str | None:
    """Return the character, or None for a code point that is never escaped, as in "room #12; then"."""
    character = html.unescape("&" + reference[1:])
    is_never_escaped = character.isascii() and (character.isalnum() or not character.isprintable())
    return None if is_never_escaped or character == "\ufffd" else character


def _parse_canonical_documents(documents: Sequence[bytes]) -> tuple[dict[int, str], pl.DataFrame]:
    """Return the <ID> by file index, and the writings, of the documents that match `_CANONICAL_DOCUMENT`."""
    try:
        texts = pl.Series("xml", documents, pl.Binary).cast(pl.String)
    except pl.exceptions.ComputeError:  # not UTF-8; lxml decodes the files or reports the error
        return {}, pl.DataFrame(schema=_WRITINGS_SCHEMA)
    canonical = texts.to_frame().with_row_index("file").filter(texts.str.contains(_CANONICAL_DOCUMENT))
    subject_ids = canonical.select("file", pl.col("xml").str.extract("<ID>([^<]*)").str.strip_chars())
    tokens = canonical.select("file", token=pl.col("xml").str.split("<")).explode("token")
    writing_starts = tokens["token"].str.starts_with("WRITING>").arg_true()
    columns = {"file": tokens["file"].gather(writing_starts)}
    for tag, name in _COLUMN_BY_TAG.items():
        columns[name] = tokens["token"].gather(writing_starts + _TOKEN_OFFSET_BY_TAG[tag]).str.strip_prefix(f"{tag}>")
    for name in ("title", "text"):
        columns[name] = _unescape_xml(columns[name])
    return dict(subject_ids.iter_rows()), pl.DataFrame(columns, _WRITINGS_SCHEMA)


def _unescape_xml(values: pl.Series) -> pl.Series:
    """Decode the predefined entities and normalize line endings, as an XML parser does."""
    row_indices = values.str.contains("[&\r]").arg_true()
    if row_indices.is_empty():
        return values
    return values.scatter(row_indices, values.gather(row_indices).str.replace_many(_XML_REPLACEMENTS, leftmost=True))


def _parse_with_lxml(data: bytes, location: str) -> tuple[str, dict[str, list[str]]]:
    """Return the file's <ID>, and the columns `title`, `time` and `text` of its writings."""
    from lxml import etree

    if re.match(rb"(?:[^<]|<\?[^>]*>)*+<!DOCTYPE", data[:4096]):
        raise _build_dtd_error(location)
    parser = etree.iterparse(
        io.BytesIO(data or b" "),
        tag="WRITING",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    columns: dict[str, list[str]] = {name: [] for name in _COLUMN_BY_TAG.values()}
    try:
        for _, writing in parser:
            text_by_tag = {child.tag: "".join(child.itertext()) if len(child) else child.text for child in writing}
            for tag, name in _COLUMN_BY_TAG.items():
                columns[name].append(text_by_tag.get(tag) or "")
            writing.clear()  # the complete tree would take ten times the file's size
    except etree.XMLSyntaxError as error:
        # The exception may describe only a later error.
        if first_error := next(iter(parser.error_log.filter_from_errors()), None):
            raise _build_syntax_error(location, first_error.line, " ".join(first_error.message.split())) from None
        raise _build_syntax_error(location, error.lineno, error.msg) from None
    root = parser.root
    if root.getroottree().docinfo.doctype:
        raise _build_dtd_error(location)
    if root.tag != "INDIVIDUAL":
        raise InputError(
            f"{location}: expected eRisk's <INDIVIDUAL>, but found <{root.tag}>. Give one file per subject."
        )
    return (root.findtext("ID") or "").strip(), columns


def _build_dtd_error(location: str) -> InputError:
    return InputError(f"{location}: this file has a DTD (<!DOCTYPE), which eRisk's files never have. Remove it.")


def _build_syntax_error(location: str, line_number: int, cause: str) -> InputError:
    if re.search("XML_PARSE_HUGE|huge text", cause):
        return InputError(
            f"{location}, line {line_number}: this is over the limit of "
            f"{limits.format_megabytes(limits.MAX_POST_BYTES)} for a post, or of 256 levels of nesting. "
            "Split the post, or unpack the file again."
        )
    return InputError(
        f"{location}, line {line_number}: this is not well-formed XML ({cause}). "
        "Correct that line, or unpack the file again."
    )
