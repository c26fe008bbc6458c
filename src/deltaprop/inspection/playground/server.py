"""The playground's server. It works only when the page asks, so no thread trains behind it."""

import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cachetools
import flask
import numpy as np
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from deltaprop.inspection.playground.controls import ACTIVATIONS, Design, Learning, count, one_of
from deltaprop.inspection.playground.lessons import LESSONS, Json, Lesson, Letters
from deltaprop.network import Network
from deltaprop.network.callbacks import DivergenceError

HOST, LARGEST_REQUEST, MOST_TABS = "127.0.0.1", 200_000, 64
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
DIVERGED = "Training diverged: the weights ran away. Lower the rate or the momentum, and reset."


def listen(port: int, save: Callable[[Network, Path], None]) -> Any:
    """A server that has its port, and is yet to be run. The port 0 is any that is free."""
    try:
        bound = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ValueError(
            f"Cannot listen on port {port}: {reason}. Choose another with --port."
        ) from None
    return create_server(application(save), sockets=[bound], max_request_body_size=LARGEST_REQUEST)


def application(save: Callable[[Network, Path], None]) -> flask.Flask:
    app = flask.Flask(__name__, static_url_path="")
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    tabs: cachetools.LRUCache[str, tuple[Lesson, threading.Lock]] = cachetools.LRUCache(MOST_TABS)
    tabs_lock = threading.Lock()

    @app.before_request
    def only_its_own_page() -> None:
        request = flask.request
        if request.origin not in (None, request.host_url.rstrip("/")):
            flask.abort(403, "The playground answers only its own page.")

    @app.after_request
    def restrict(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(ValueError)
    def refuse(error: Exception) -> tuple[Json, int]:
        if isinstance(error, HTTPException):
            return {"problem": error.description}, error.code or 400
        return {"problem": DIVERGED if isinstance(error, DivergenceError) else str(error)}, 400

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/activations")
    def activations() -> list[Any]:
        return [[name, *choice[1:]] for name, choice in ACTIVATIONS.items()]

    @app.post("/start")
    def start() -> Json:
        request, tab = _request(), secrets.token_hex(16)
        lesson = one_of("The lesson", request.get("lesson"), LESSONS)(
            Design.parse(request), request
        )
        with tabs_lock:
            tabs.pop(str(request.get("tab")), None)
            tabs[tab] = lesson, threading.Lock()
        about = {"tab": tab, "classes": lesson.classes, "examples": len(lesson.run.X)}
        return about | lesson.scene()

    @app.post("/<any(look, play, step, model, script):action>")
    def act(action: str) -> Any:
        request = _request()
        with tabs_lock:
            found = tabs.get(str(request.get("tab")))
        if found is None:
            flask.abort(404, "The server no longer has this network. Press Reset.")
        lesson, lock = found
        with lock, np.errstate(all="ignore"):
            if action == "script":
                return flask.Response(lesson.run.script(lesson.classes), mimetype="text/plain")
            if action == "model":
                with tempfile.TemporaryDirectory() as folder:
                    save(lesson.run.net, path := Path(folder, "model"))
                    return flask.Response(path.read_bytes(), mimetype="application/octet-stream")
            return _frame(lesson, action, request)

    return app


def _request() -> Json:
    """It must be declared as JSON, which no form of another site can do."""
    if not isinstance(request := flask.request.get_json(), dict):
        raise ValueError("A request is a JSON object.")
    return request


def _frame(lesson: Lesson, action: str, request: Json) -> Json:
    learning, examples = Learning.parse(request), len(lesson.run.X)
    example = count("The example", request.get("example"), 0, examples - 1)
    if action != "look":
        (lesson.play if action == "play" else lesson.step)(learning, example)
        example = (example + min(learning.batch_size, examples)) % examples
    view = lesson.view() | {"example": example}
    if not np.isfinite(view["errors"]).all():
        raise DivergenceError
    if isinstance(lesson, Letters):
        view["answers"] = lesson.answer(request.get("pixels"))
    if action != "play":
        view["walk"] = lesson.walk(learning, example, request.get("layer"), request.get("unit"))
    return view
