"""Starting and stopping this project's own servers on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from toolwear_assets.cli import main


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_for(condition, seconds=120, every=0.25):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(every)
    return result


def answers(url):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=5).ok
    return False


@contextmanager
def server(command, url, **options):
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        wait_for(lambda: process.poll() is not None or answers(url))
        assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(90)


def run_command(arguments):
    sys.argv[1:] = arguments
    main()


@contextmanager
def ui(shop, ports, webhook_url, retrain_after_seconds=5):
    command = [sys.executable, "-m", "toolwear_assets", "ui", shop.data, "--home", shop.home.root]
    command += ["--port", ports[0], "--reports-port", ports[1], "--mlflow-port", ports[2]]
    command += ["--set=settle_seconds=1", f"--set=retrain_after_seconds={retrain_after_seconds}"]
    environment = os.environ | {"TOOLWEAR_WEBHOOK_URL": webhook_url}
    with server(command, f"http://127.0.0.1:{ports[0]}/server_info", env=environment):
        yield
    assert not any(answers(f"http://127.0.0.1:{port}") for port in ports)


@contextmanager
def served(model):
    """Serve the MLflow model in that folder, and give a function that posts to it."""
    (port,) = free_ports(1)
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    url = f"http://127.0.0.1:{port}"
    with server([*serve, "-h", "127.0.0.1", "-p", port], f"{url}/ping", cwd=model, env=environment):
        yield lambda body=None, **more: requests.post(f"{url}/invocations", json=body, timeout=60, **more)


class Webhook(ThreadingHTTPServer):
    """It answers a POST with `status`, or not at all if that is None. `messages` are those that it accepted.

    If it `stalls`, the answer's body never comes.
    """

    stalls = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Listener)
        self.url, self.status, self.messages, self.tries = f"http://127.0.0.1:{self.server_port}", 204, [], 0
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def events(self):
        return [(each["event"], each.get("cutter")) for each in self.messages]

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Listener(BaseHTTPRequestHandler):
    def do_POST(self):
        message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.tries += 1
        if status is None:
            self.server.closing.wait(30)
            return
        if status < 300:
            self.server.messages.append(message)
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.end_headers()
        if self.server.stalls:
            self.server.closing.wait(30)

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
