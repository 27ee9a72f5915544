"""The list of runs."""

import datetime
from typing import Any

import flask

from rollbook.db.store import default_path
from rollbook.define.quantities import parse_count
from rollbook.errors import InputError, counted
from rollbook.text import command_line
from rollbook.web.site import page, site

pages = flask.Blueprint("listing", __name__)

PAGE_RUNS = 25
_UNITS = {"year": 365 * 86400, "day": 86400, "hour": 3600, "minute": 60}


@pages.get("/")
def runs() -> flask.Response:
    lab, given = site().lab, flask.request.args
    sort = given.get("sort") or "-created"
    filters: dict[str, Any] = {key: given.get(key) or None for key in ("search", "status", "tag")}
    try:
        number = parse_count(given.get("page") or 1, "page")
        skipped = (number - 1) * PAGE_RUNS
        table = lab.runs(**filters, sort=sort, limit=PAGE_RUNS, offset=skipped)
    except InputError as error:
        return page("runs.html", 400, error=str(error))
    rows = table.to_dict("records")
    for row in rows:
        row["address"] = flask.url_for("views.overview", number=row["id"])
        row["age"], row["tags"] = age(row["created"]), row["tags"].split()
    elsewhere = [] if lab.path == default_path().absolute() else ["--db", lab.path]
    return page(
        "runs.html",
        live=True,
        error="",
        runs=rows,
        sort=sort,
        number=number,
        last=skipped + len(rows),
        total=table.attrs["total"],
        example=command_line("run", "craps", "--rounds", "1e9", *elsewhere),
    )


def age(created: str) -> str:
    try:
        then = datetime.datetime.fromisoformat(created)
        seconds = int((datetime.datetime.now(datetime.UTC) - then).total_seconds())
    except (ValueError, TypeError):  # the file was edited
        return created
    spans = (counted(seconds // size, unit) for unit, size in _UNITS.items() if seconds >= size)
    return next((f"{span} ago" for span in spans), "just now")
