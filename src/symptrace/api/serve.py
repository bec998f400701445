"""`serve`: the review app on a study file."""

from pathlib import Path

from symptrace.api.study import log_interrupted_imports
from symptrace.detection.model import Model, load_model
from symptrace.io.files import PathLike
from symptrace.study.database import Study, is_new_study
from symptrace.utils.logging import logger
from symptrace.utils.sockets import bind_loopback_socket
from symptrace.web.server import run_server
from symptrace.web.state import AppState


def serve(study: PathLike, port: int = 0, browser: bool = True, model: Model | PathLike | None = None) -> None:
    """Serve the review app on loopback until interrupted, and print its link.

    Each link works once, and a new one is printed when it has been used.

    Args:
        study: The study file. It is created if it does not exist.
        port: The TCP port, or 0 for any free port.
        browser: Whether to open the app in the default browser.
        model: A model or a model file. Each participant then also has a page of its scores and reasons.

    Raises:
        InputError: If `port` cannot be bound, or `study` or `model` cannot be opened.
    """
    loaded_model = None if model is None else load_model(model)
    is_new = is_new_study(Path(study))
    with bind_loopback_socket(port) as server_socket:
        state = AppState(Study(study, create=True), loaded_model)
        if is_new:
            logger.info(f"Started a new, empty study in {study}.")
        log_interrupted_imports(state.study)
        run_server(state, server_socket, open_browser=browser)
