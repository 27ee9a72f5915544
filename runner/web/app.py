"""The web application: its pages, and what holds for every request."""

import time
from collections.abc import Sequence

import flask
from werkzeug.exceptions import HTTPException

from rollbook.api.lab import Lab
from rollbook.code import loading
from rollbook.errors import RollbookError
from rollbook.web import comparing, listing, rounds, views
from rollbook.web.hosts import is_trusted
from rollbook.web.site import Site, page

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def make_app(lab: Lab, host: str = "127.0.0.1", code: Sequence[str] = ()) -> flask.Flask:
    experiments = [loading.load(target).experiment for target in code]
    site = Site(lab, {experiment.name: experiment for experiment in experiments})
    app = flask.Flask(__name__)
    for module in (listing, views, rounds, comparing):
        app.register_blueprint(module.pages)

    @app.before_request
    def begin() -> flask.Response | None:
        flask.g.site, flask.g.clock = site, time.process_time
        flask.g.began = {clock: clock() for clock in (time.process_time, time.monotonic)}
        if is_trusted(flask.request.headers.get("Host", ""), host):
            return None
        words = "This server does not answer to that name. Use the address that it printed.\n"
        return flask.Response(words, 400, mimetype="text/plain")

    @app.after_request
    def end(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> flask.Response:
        return page("problem.html", error.code or 500, title=error.name, message=error.description)

    @app.errorhandler(RollbookError)
    def explain(error: RollbookError) -> flask.Response:
        return page("problem.html", 500, title="The database cannot be read", message=str(error))

    return app
