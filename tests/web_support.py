"""The review app on a free loopback port, and an HTTP client for it."""

import html
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from functools import partial

import httpx
from axe_playwright_python.sync_playwright import Axe

from symptrace.study.database import Study
from symptrace.utils.sockets import bind_loopback_socket
from symptrace.web.app import create_app
from symptrace.web.server import create_server
from symptrace.web.state import AppState

TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05


@contextmanager
def serve_study(study_path, model=None):
    """Serve the study in a thread, and yield the single-use link."""
    with bind_loopback_socket(0) as server_socket, closing(AppState(Study(study_path, create=True), model)) as state:
        _, port = server_socket.getsockname()
        app = create_app(state, port)
        server = create_server(app)
        thread = threading.Thread(target=server.run, args=[[server_socket]])
        thread.start()
        try:
            yield app.link
        finally:
            server.should_exit = True
            thread.join()


class AppClient(httpx.Client):
    """A client that accepts paths with or without the app's path prefix."""

    def build_request(self, method, url, **options):
        return super().build_request(method, str(url).removeprefix(self.base_url.path.rstrip("/")), **options)


@contextmanager
def open_client(link, authenticate=True):
    """Yield a client for the app at `link`. With `authenticate`, it uses the link to start a session."""
    origin = link.split("/?")[0]
    with AppClient(base_url=origin, headers={"Origin": origin}, trust_env=False, timeout=TIMEOUT_SECONDS) as client:
        if authenticate:
            client.base_url = origin + client.get(link).headers["location"]
        yield client


@contextmanager
def open_study_client(study_path, model=None):
    """Serve the study, and yield an authenticated client."""
    with serve_study(study_path, model) as link, open_client(link) as client:
        yield client


def wait_until(condition):
    """Return the first truthy result of `condition()`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


def wait_for_page(client, url):
    """Return the HTML at `url` once it shows no pending work."""

    def get_finished_page():
        page = client.get(url).text
        return None if "data-pending" in page else page

    return wait_until(get_finished_page)


def preview_file(client, content, **form):
    """Upload `content` with the Add page's `form` values, and return the preview's URL and its finished page."""
    response = client.post("/imports", params={"participant": "P1", "name": "a.csv", **form}, content=content)
    url = response.raise_for_status().json()["redirect_url"]
    return url, wait_for_page(client, url)


def import_file(client, content, **form):
    """Preview `content` and confirm it, and return the list page once the job has ended."""
    url, _ = preview_file(client, content, **form)
    assert "redirect_url" in client.post(f"{url}/confirm", json={"version": 1}).json()
    return wait_for_page(client, "/")


def assert_accessible(page):
    """Assert that axe finds no serious or critical violation in the browser's `page`."""
    options = {"resultTypes": ["violations"], "preload": False}
    violations = Axe().run(page, options=options).response["violations"]
    serious_violations = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    assert not [(violation["id"], violation["nodes"][0]["html"]) for violation in serious_violations]


def follow_link(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def post_review(client, mark, verdict, **fields):
    mark_json = {"post": mark.post, "field": mark.field, "start": mark.start, "end": mark.end, "symptom": mark.symptom}
    return client.post("/reviews", json={"mark": mark_json, "verdict": verdict, **fields})


def find_link_url(page, link_text):
    """Return the URL of the first link in the HTML `page` whose text starts with `link_text`."""
    return html.unescape(re.search(f'href="([^"]+)">{link_text}', page)[1])


def strip_tags(markup):
    """Return the text of `markup`, with its whitespace collapsed."""
    return " ".join(html.unescape(re.sub("<[^>]+>", "", markup)).split())


@contextmanager
def start_command(*arguments, **variables):
    """Run symptrace in its own session, with `variables` added to its environment."""
    with subprocess.Popen(
        [sys.executable, "-m", "symptrace", *arguments],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGHUP, signal.SIG_DFL),  # a test run under nohup ignores it
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_link(process):
    """Return the next link that a `serve` or `demo` process prints."""
    return next(line for line in process.stdout if line.startswith("http://127.0.0.1:")).strip()
