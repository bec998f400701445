"""The single-use link, the path-scoped cookie, the browser's launch and the shutdown of `serve` and `demo`."""

import html
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect
from support import raises_input_error
from web_support import (
    open_client,
    read_link,
    serve_study,
    start_command,
    wait_until,
)

import symptrace

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and a shell script as the browser")


@contextmanager
def start_recording_server():
    """Yield the origin of a second loopback server, and the list of the paths and headers that it receives."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def test_a_link_works_once_among_concurrent_requests(tmp_path):
    with (
        serve_study(tmp_path / "a.study") as link,
        open_client(link, authenticate=False) as client,
        ThreadPoolExecutor(4) as executor,
    ):
        assert client.head(link).status_code == 403
        assert client.get(link, headers={"Sec-Purpose": "prefetch;prerender"}).status_code == 403
        responses = sorted(executor.map(client.get, [link] * 4), key=lambda response: response.status_code)
    assert [response.status_code for response in responses] == [303, 403, 403, 403]
    assert responses[0].headers["location"] not in responses[1].text and "newest link" in responses[1].text


def test_a_client_with_a_cookie_jar_can_follow_every_url(study_path):
    symptrace.study_add(
        study_path, pl.DataFrame({"text": ['Write <a href="/add"> or {"redirect_url":"/"} there.']}), "P2"
    )
    with serve_study(study_path) as link, httpx.Client(follow_redirects=True, trust_env=False) as client:
        root_url = client.get(link).url
        pending = {root_url.path}
        visited = set()
        while pending:
            visited.add(path := pending.pop())
            text = client.get(root_url.join(path)).raise_for_status().text
            assert all(url.startswith(root_url.path) for url in re.findall(r'<\w[^>]*?="(/[^"]*)"', text))
            pending |= set(re.findall(r'(?:href|src|action)="(/[^"?#]*)', text)) - visited
        assert {f"{root_url.path}{path}" for path in ("static/app.js", "study/reviews.csv")} < visited
        posts = html.unescape(client.get(root_url.join("participants/2/posts")).text)
        assert '<a href="/add"> or {"redirect_url":"/"}' in posts
        client.cookies.clear()
        assert client.get(root_url).status_code == 403


def test_another_port_receives_no_credentials(page, study_path):
    with serve_study(study_path) as link, start_recording_server() as (other_origin, requests):
        page.goto(link)
        root_url = page.url
        (cookie,) = page.context.cookies()
        page.evaluate("url => { location.href = url }", f"{other_origin}/from-the-app")
        page.wait_for_url(f"{other_origin}/from-the-app")
        assert page.evaluate("[document.cookie, document.referrer]") == ["", ""]
        for path in ("/", "/participants/1", "/static/app.js", cookie["path"][:-2], f"{cookie['path'][:-2]}/"):
            page.goto(other_origin + path)
        assert len(requests) >= 6
        assert cookie["value"] not in str(requests) and cookie["path"] not in str(requests)

        page.evaluate("name => { document.cookie = `${name}=other; path=/` }", cookie["name"])
        page.goto(f"{root_url}participants/1")  # as a bookmark does
        page.reload()
        expect(page.get_by_role("heading", name="P1")).to_be_visible()
        tab = page.context.new_page()
        tab.goto(f"{root_url}study")
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Profiles", exact=True).click()
        assert download.value.path().read_text().startswith("participant,")


@posix_only
def test_the_browser_gets_no_token_in_its_arguments_and_each_used_link_is_replaced(page, tmp_path):
    home = tmp_path / "home"
    script = tmp_path / "browser"
    arguments_path = tmp_path / "arguments"
    home.mkdir()
    script.write_text(f'#!/bin/sh\nprintf %s "$*" > "{arguments_path}"\n')
    script.chmod(0o700)
    with start_command("serve", tmp_path / "a.study", BROWSER=script, HOME=home) as process:
        link = read_link(process)
        file_url = wait_until(lambda: arguments_path.exists() and arguments_path.read_text())
        launch_path = Path.from_uri(file_url)
        assert launch_path.stat().st_mode & 0o777 == 0o600
        page.goto(file_url, wait_until="commit")
        expect(page.get_by_role("heading", name="No participants yet")).to_be_visible()
        assert not launch_path.parent.exists()
        for _ in range(2):
            with open_client(link) as client:
                assert (client.get("/").status_code, client.get(link).status_code) == (200, 403)
                assert client.base_url == page.url
            link = read_link(process)
        assert page.reload().ok


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGKILL"])
def test_the_demo_refuses_uploads_and_leaves_no_files(tmp_path, signal_name):
    with start_command("demo", "--no-browser", TMPDIR=tmp_path) as process, open_client(read_link(process)) as client:
        form = client.get("/add").text
        assert "symptrace serve my.study" in form and "<form" not in form
        response = client.post("/imports", params={"participant": "P1", "name": "a.csv"}, content=b"text\nA tram.")
        assert response.status_code == 400 and "takes no uploads" in response.json()["error"]
        assert list(tmp_path.glob("symptrace-demo-*/demo.study"))
        os.killpg(process.pid, signal.Signals[signal_name])
        process.wait()
        wait_until(lambda: not list(tmp_path.iterdir()))


def test_requests_need_the_session_cookie_and_the_same_origin(study_path):
    with serve_study(study_path) as link, open_client(link, authenticate=False) as client:
        for url in ("/", "/participants/1", "/static/app.js", "/study/windows.csv", "/?token=é", link[:-1]):
            assert client.get(url).status_code == 403
        redirect = client.get(link)
        assert redirect.status_code == 303 and "token" not in redirect.headers["location"]
        client.base_url = redirect.next_request.url
        assert redirect.headers["set-cookie"].startswith(f"symptrace-{client.base_url.port}=")
        assert "HttpOnly" in redirect.headers["set-cookie"] and "SameSite=strict" in redirect.headers["set-cookie"]
        page = client.get("/")
        assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")
        assert page.headers["content-security-policy"].startswith("default-src 'none'")
        assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 403
        withdrawal = {"url": "/participants/1/withdraw", "json": {"name": "P1"}}
        assert client.post(**withdrawal, headers={"Origin": "http://elsewhere.example"}).status_code == 403
        del client.headers["Origin"]
        assert client.post(**withdrawal).status_code == 403
    assert symptrace.study_list(study_path).height == 1


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send Ctrl-C to one process")
def test_serve_prints_its_link_and_exits_cleanly_on_sigint(tmp_path):
    command = [sys.executable, "-m", "symptrace", "serve", tmp_path / "new.study", "--no-browser"]
    # A test run in the background inherits an ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=restore_sigint
    ) as process:
        try:
            link = read_link(process)
            with open_client(link) as client:
                assert "No participants yet" in client.get("/").text
                with raises_input_error("cannot be used"):
                    symptrace.serve(tmp_path / "new.study", client.base_url.port, browser=False)
                client.post("/imports", params={"participant": "P1", "name": "a.csv"}, content=b"text\nA tram.")
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == f"Started a new, empty study in {tmp_path / 'new.study'}.\n"
    assert process.returncode == 0
