"""Reads the posts of a table that has one row for each post."""

from collections.abc import Iterator, Sequence

import polars as pl

from symptrace.corpus.corpus import POST_KINDS
from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import ReadSummary
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.context import ReadContext
from symptrace.readers.conversations import hash_conversation_names
from symptrace.readers.table_times import create_date_order_resolver, parse_post_times
from symptrace.readers.tables.author_detection import (
    check_blank_subjects,
    check_single_writer,
    check_speaker_prefixes,
    check_title_writers,
)
from symptrace.readers.tables.author_heuristics import is_sender_name
from symptrace.readers.tables.column_roles import (
    POST_ROLES,
    ColumnsByRole,
    assign_column_roles,
    find_text_columns,
)
from symptrace.readers.tables.columns import ColumnRole, find_candidate_columns, normalize_column_name
from symptrace.readers.tables.reposts import detect_reposts, find_repost_markers
from symptrace.readers.tables.table import (
    ROW_NUMBER_COLUMN,
    ROW_NUMBER_STRIDE,
    Table,
    cast_to_joined_text,
    cast_to_text,
    read_sample,
)

_ROUNDED_ID_PATTERN = r"^\d(?:[.,]\d+)?[Ee]\+[1-9]\d$"
"""A long id that a spreadsheet or R has rewritten in scientific notation."""
_ATTRIBUTE_ROLES = (ColumnRole.PLATFORM, ColumnRole.KIND, ColumnRole.CONVERSATION)
_MAX_EXACT_FLOAT_INTEGER = 2**53
_MISSING_SUBJECT_VALUES = ["", "[deleted]"]
_MISSING_TEXT_VALUES = ["", "NA", "NaN", "nan"]


def score_post_header(options: ReadOptions, names: Sequence[str]) -> int:
    """Score `names` as the header of a table of posts.

    A subject column with a text column outweighs all other roles, which a sheet about the subjects can have too.
    """
    roles = {role for role in POST_ROLES if find_candidate_columns(names, role, options)}
    has_id = "id" in map(normalize_column_name, names)
    has_posts = ColumnRole.TEXT in roles and (ColumnRole.SUBJECT in roles or has_id)
    return len(roles) + has_id + has_posts * len(POST_ROLES)


def read_table_posts(table: Table, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the posts of `table` as record batches, and add its labels, columns and skipped rows to `context`.

    Raises:
        MultipleWritersError: If the table is read as one participant, but seems to hold several writers.
        InputError: If a required column is missing or ambiguous, or a value is invalid.
    """
    options = context.options
    columns = assign_column_roles(table, options)
    text_columns = find_text_columns(table, columns[ColumnRole.TEXT], options)
    repost_markers = {
        name: condition
        for name, condition in find_repost_markers(table).items()
        if name not in columns.values() or name == columns.get(ColumnRole.KIND)
    }
    if options.participant is not None and options.subject_column is None:
        _check_writers(table, columns, text_columns, context)
    _record_columns(table, columns, text_columns, context)
    resolve_date_order = create_date_order_resolver(table, columns.get(ColumnRole.TIME, ""), options)
    for frame in table.read_frames(list(dict.fromkeys([*columns.values(), *text_columns, *repost_markers]))):
        posts = _select_role_columns(frame, table, columns, text_columns)
        if ColumnRole.SUBJECT not in columns:
            posts = posts.with_columns(subject=pl.lit(options.participant))
        if repost_markers:
            is_repost = detect_reposts(frame, repost_markers, table)
            posts = posts.with_columns(use=pl.when(is_repost).then(pl.lit("subject")).otherwise(pl.lit("post")))
        posts = _drop_rows_without_subject(posts, columns, context.summary)
        if repost_markers:
            context.summary.record_skipped("reposts", (posts["use"] != "post").sum())
        if table.separator == "\t":
            _check_joined_rows(posts, table, columns[ColumnRole.TEXT], context.summary)
        if ColumnRole.TIME in columns:
            posts = posts.with_columns(time=parse_post_times(posts, table, columns, resolve_date_order, context))
        if ColumnRole.LABEL in columns:
            context.add_label_records(posts["subject"], posts["label"])
        yield context.build_record_batch(posts, table.location)


def _check_writers(table: Table, columns: ColumnsByRole, text_columns: list[str], context: ReadContext) -> None:
    """Raise `InputError` if `table` would give the participant the posts of someone else."""
    options = context.options
    text_column = columns[ColumnRole.TEXT]
    names = _list_possible_writer_columns(table, columns, text_columns)
    check_single_writer(table, names, text_column, context.column_profiles)
    if ColumnRole.SUBJECT not in columns:
        check_speaker_prefixes(table, text_column)
        if ColumnRole.TITLE in columns and options.title_column is None:
            check_title_writers(table, columns[ColumnRole.TITLE], text_column)
    elif options.participant and options.authors is None:
        check_blank_subjects(table, columns[ColumnRole.SUBJECT], text_column, options.participant)


def _list_possible_writer_columns(table: Table, columns: ColumnsByRole, text_columns: list[str]) -> list[str]:
    used_names = {
        *text_columns,
        *(name for role, name in columns.items() if role not in (ColumnRole.LABEL, ColumnRole.KIND)),
    }
    if normalize_column_name(columns.get(ColumnRole.ID, "")) == "id":  # its role was inferred from a sample only
        used_names.remove(columns[ColumnRole.ID])
    unused_names = [name for name in dict.fromkeys(table.column_names) if name not in used_names]
    if ColumnRole.SUBJECT not in columns:
        return unused_names
    # A participant's chat log has the participant's id on every row, also on the rows that others sent.
    sender_names = [name for name in unused_names if is_sender_name(name)]
    if sender_names and read_sample(table, [columns[ColumnRole.SUBJECT]]).n_unique() == 1:
        return sender_names
    return []


def _record_columns(table: Table, columns: ColumnsByRole, text_columns: list[str], context: ReadContext) -> None:
    """Add the table's format, its columns, and notes about them to the read summary."""
    summary = context.summary
    summary.record_format(table.description)
    for role, name in columns.items():
        if role == ColumnRole.TEXT:
            for text_column in text_columns:
                summary.record_column(role.value, text_column)
        elif role != ColumnRole.ID:
            summary.record_column(role.value, name)
    if ColumnRole.TIME not in columns and context.options.time_column is None:
        summary.add_note(
            t"With no time column, posts keep the order of their rows. {Parameter('time_column')} names one."
        )
    if ColumnRole.SUBJECT in columns and context.options.participant is not None:
        summary.add_note(
            t"Ids are those of the column {columns[ColumnRole.SUBJECT]}. "
            t"{Parameter('participant')} names only a table without one."
        )


def _select_role_columns(
    frame: pl.DataFrame, table: Table, columns: ColumnsByRole, text_columns: list[str]
) -> pl.DataFrame:
    """Return the columns of `frame` under the values of their roles. All are text, except a time of temporal dtype."""
    if ColumnRole.SUBJECT in columns:
        _check_rounded_ids(frame, columns[ColumnRole.SUBJECT], table)
    series_by_name = {"row": frame[ROW_NUMBER_COLUMN]}
    if table.file_locations:
        series_by_name["file"] = frame[ROW_NUMBER_COLUMN] // ROW_NUMBER_STRIDE
    for role, name in columns.items():
        if role == ColumnRole.TIME and frame[name].dtype in (pl.Datetime, pl.Date):
            series_by_name[role.value] = frame[name]
        elif role in (ColumnRole.LABEL, *_ATTRIBUTE_ROLES):
            series_by_name[role.value] = cast_to_joined_text(frame[name], table)
        else:
            series_by_name[role.value] = cast_to_text(frame[name], table)
    posts = pl.DataFrame(series_by_name)
    if len(text_columns) > 1:
        *preferred_texts, last_text = (cast_to_text(frame[name], table) for name in text_columns)
        present_texts = (pl.when(~text.is_in(_MISSING_TEXT_VALUES)).then(text) for text in preferred_texts)
        posts = posts.with_columns(text=pl.coalesce(*present_texts, last_text.replace("", None), posts["text"]))
    if ColumnRole.ID in columns:  # rounded ids would turn different posts into versions of one post
        posts = posts.with_columns(pl.when(~pl.col("id").str.contains(f"^$|{_ROUNDED_ID_PATTERN}")).then("id"))
    if ColumnRole.PLATFORM in columns:
        posts = posts.with_columns(pl.col("platform").str.strip_chars().replace("", None))
    if ColumnRole.CONVERSATION in columns:
        kind = pl.col("kind").str.strip_chars().str.to_lowercase()
        posts = hash_conversation_names(posts.with_columns(kind=pl.when(kind.is_in(POST_KINDS)).then(kind)))
    return posts


def _drop_rows_without_subject(posts: pl.DataFrame, columns: ColumnsByRole, summary: ReadSummary) -> pl.DataFrame:
    """Strip the subject ids, and drop and count the rows that have no subject or that repeat the header."""
    subject = pl.col("subject")
    subject_header = columns.get(ColumnRole.SUBJECT, "")
    posts = posts.with_columns(subject.str.strip_chars().fill_null(""))
    if not posts.select(subject.is_in([*_MISSING_SUBJECT_VALUES, subject_header]).any()).item():
        return posts
    content = pl.col("text", "title") if ColumnRole.TITLE in columns else pl.col("text")
    has_content = pl.any_horizontal(content.str.contains(r"\S"))
    has_no_subject = subject.is_in(_MISSING_SUBJECT_VALUES)
    is_header = (subject == subject_header) & pl.col("text").eq_missing(columns[ColumnRole.TEXT])
    counts = posts.select(no_subject=(has_no_subject & has_content).sum(), header=is_header.sum())
    summary.record_skipped("rows with no subject", counts["no_subject"].item(), unexpected=True)
    summary.record_skipped("repeats of the header", counts["header"].item())
    return posts.filter(~has_no_subject & ~is_header)


def _check_rounded_ids(frame: pl.DataFrame, name: str, table: Table) -> None:
    ids = frame[name]
    if ids.dtype.is_float():
        is_rounded = ids.fill_nan(0) > _MAX_EXACT_FLOAT_INTEGER
    else:
        is_rounded = cast_to_text(ids, table).str.contains(_ROUNDED_ID_PATTERN)
    if is_rounded.any():
        index = is_rounded.arg_true()[0]
        raise InputError(
            f"{table.format_row_location(frame[ROW_NUMBER_COLUMN][index])}: the subject {ids[index]} is a long id that "
            f"was rounded as a number, which can merge different people. Export or load the column {name!r} as text."
        )


def _check_joined_rows(posts: pl.DataFrame, table: Table, text_column: str, summary: ReadSummary) -> None:
    """Detect rows of a tab-separated file that were parsed as one post.

    Such files are often written without quoting, and the quote marks in their posts then pair up across rows. That
    raises `InputError` if every joined line has the header's number of fields, and adds a warning otherwise.
    """
    multiline_posts = posts.filter(pl.col("text").str.contains(r"\n[^\t]*\t|\t[^\n]*\n"))
    if multiline_posts.is_empty():
        return
    text_index = table.column_names.index(text_column)
    separator_count = len(table.column_names) - 1
    for row_number, text in multiline_posts.select("row", "text").iter_rows():
        lines = ("\t" * text_index + text + "\t" * (separator_count - text_index)).split("\n")
        if all(line.count("\t") == separator_count for line in lines if line.strip("\r")):
            raise InputError(
                f"{table.format_row_location(row_number)}: quote marks join {len(lines):,} rows into one post. Enclose "
                "each value that contains a quote mark in quotes, and double the quotes inside it. If it is one post, "
                "save the table with commas."
            )
    location = table.format_row_location(multiline_posts["row"][0])
    summary.add_warning(f"Check {location}: its quote marks join several lines with tabs into one post.")
