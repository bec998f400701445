"""The `explain` command."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import symptrace
from symptrace.cli.common import (
    AsJson,
    ModelFile,
    Sources,
    add_read_options,
    print_json,
    print_line,
    sanitize_terminal_text,
)
from symptrace.utils.formatting import pluralize

if TYPE_CHECKING:
    from symptrace.detection.model import Explanation
    from symptrace.methods.base import Method, Quote, Reason

_MAX_EXCERPT_LENGTH = 160


@add_read_options
def explain(
    model: ModelFile,
    sources: Sources,
    subject: Annotated[str, Option(metavar="ID", help="Id of the subject to explain.")],
    quotes: Annotated[int, Option(min=0, help="Maximum number of quotes to show per reason.")] = 3,
    as_json: AsJson = False,
    **read_options: object,
) -> None:
    """Show the reasons for one subject's decision."""
    loaded_model = symptrace.load_model(model)
    explanation = symptrace.explain(loaded_model, sources, subject=subject, **read_options)
    if as_json:
        print_json(_serialize_explanation(explanation))
    else:
        _print_explanation(explanation, loaded_model.method, max_quotes=quotes)


def _serialize_explanation(explanation: Explanation) -> dict[str, object]:
    return {
        "subject": explanation.subject,
        "method": explanation.method,
        "posts": explanation.posts,
        "score": explanation.score,
        "threshold": explanation.threshold,
        "decision": explanation.decision,
        "reasons": [_serialize_reason(reason) for reason in explanation.reasons],
        "assessed": explanation.assessed,
    }


def _serialize_reason(reason: Reason) -> dict[str, object]:
    quotes = [
        {"post": quote.post, "text": quote.text, "strength": quote.strength, "words": quote.words}
        for quote in reason.quotes
    ]
    return {"name": reason.name, "value": reason.value, "note": reason.note, "quotes": quotes}


def _print_explanation(explanation: Explanation, method: Method, max_quotes: int) -> None:
    subject = explanation.subject
    if explanation.score is None:
        posts_text = pluralize(explanation.posts, "post")
        print_line(f"{subject}: not assessed. Of {posts_text}, none is in a language that the model reads.")
        return
    outcome = "a professional should look" if explanation.decision else "no alert"
    print_line(f"{subject}: decision {explanation.decision} ({outcome}). This is not a diagnosis.")
    assessed_count = explanation.posts if explanation.assessed is None else explanation.assessed
    posts_text = pluralize(assessed_count, "post")
    score_text = f"{explanation.score:.4g} {method.score_unit}".rstrip()
    print(f"{explanation.method} scores {posts_text} at {score_text}; {explanation.threshold:.4g} alerts.")
    if assessed_count < explanation.posts:
        print(f"Posts not assessed, because their language is not supported: {explanation.posts - assessed_count:,}")
    for reason in explanation.reasons:
        quote_count_text = f", {pluralize(len(reason.quotes), 'quote')}" if reason.quotes else ""
        print_line(f"{method.format_reason(reason)}{quote_count_text}")
        for quote in reason.quotes[:max_quotes]:
            words_text = f" [{', '.join(quote.words)}]" if quote.words else ""
            print_line(f"    post {quote.post}{words_text}: {_format_excerpt(quote)}")


def _format_excerpt(quote: Quote) -> str:
    """Return the quote's text, truncated around its first matching word if it is too long."""
    is_long = len(quote.text) > _MAX_EXCERPT_LENGTH
    match_offset = quote.text.lower().find(quote.words[0]) if quote.words and is_long else 0
    start = max(match_offset - _MAX_EXCERPT_LENGTH // 2, 0)
    prefix = "…" if start > 0 else ""
    return prefix + sanitize_terminal_text(quote.text[start:], max_length=_MAX_EXCERPT_LENGTH)
