"""Routes, templates and errors. Pages are made on the server, and have no scripts."""

from collections.abc import Callable
from pathlib import Path

import jinja2
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

import ostraca
from ostraca.console import pages, text
from ostraca.console.guard import Guard, token_of
from ostraca.console.metrics import health, metrics
from ostraca.console.querying import query
from ostraca.console.server_parts import ServerParts
from ostraca.console.visit import Visit
from ostraca.model import errors
from ostraca.model.display import show_size, show_time
from ostraca.model.value_formats import FORMATS
from ostraca.rpc.addresses import join_address
from ostraca.service.request_stats import code_name

Page = Callable[[Visit], pages.Context | Response]

_HERE = Path(__file__).parent
_STATUSES = {
    errors.Unauthenticated: 401,
    errors.PermissionDenied: 403,
    errors.NotFound: 404,
    errors.InvalidArgument: 400,
    errors.FailedPrecondition: 400,
    errors.Unavailable: 503,
    errors.DeadlineExceeded: 503,
}
_ASK_FOR_TOKEN = {"www-authenticate": 'Basic realm="Ostraca: a token is the password"'}


def make_app(server: ServerParts) -> ASGIApp:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"version": ostraca.__version__, "address": server.address}
    templates.globals |= {"labels": text.labels, "formats": FORMATS}
    templates.filters |= {"whole": text.whole, "abridged": text.abridged, "figure": text.figure}
    templates.filters |= {"as_written": text.as_written, "size": show_size, "time": show_time}
    templates.filters |= {"choice": text.format_choice}

    def explain(error: errors.Error, page: Page, request: Request, visit: Visit | None) -> Response:
        """A page keeps its tabs and its form, so that a mistake can be mended in place."""
        status = next((n for kind, n in _STATUSES.items() if isinstance(error, kind)), 500)
        headers = _ASK_FOR_TOKEN if status == 401 else None
        if status in (401, 403):
            caller, peer = visit.caller.name if visit else "", request.client or ("", 0)
            what = f"Console/{page.__name__}", caller, join_address(*peer)
            server.audit.note(*what, request.query_params.get("table", ""), code_name(error))
        if "text/html" not in request.headers.get("accept", ""):
            return PlainTextResponse(f"{error}\n", status, headers)
        name, context = "error", pages.Context(error=error, status=status, visit=visit, outage=None)
        if status == 503 and visit is not None and visit.caller.is_root:
            context |= pages.outage(server)
        elif status < 500 and visit is not None and visit.found is not None:
            name = page.__name__ if page in (pages.rows, pages.row) else "table"
            context["table"] = visit.found
        return HTMLResponse(templates.get_template(f"{name}.html").render(context), status, headers)

    def route(path: str, page: Page) -> Route:
        def answer(request: Request) -> Response:
            visit = None
            try:
                proofs = token_of(request.headers), request.state.certificate_names
                visit = Visit(server, server.authenticator.authenticate(*proofs), request)
                made = page(visit)
                if isinstance(made, Response):
                    return made
                template = templates.get_template(f"{page.__name__}.html")
                return HTMLResponse(template.render(made, visit=visit))
            except errors.Error as error:
                return explain(error, page, request, visit)

        return Route(path, answer)

    # Each is served at its own name.
    named: list[Page] = [pages.schema, pages.rows, pages.row, pages.value, pages.tablets]
    named += [pages.heat, pages.nodes, pages.replication, pages.requests, query, metrics]
    routes = [
        route("/", pages.tables),
        *(route(f"/{page.__name__}", page) for page in named),
        Route("/healthz", lambda _: health(server)),
        Mount("/static", StaticFiles(directory=_HERE / "static")),
    ]
    # Probes and scrapers reach a public server under names that it cannot know.
    unguarded = ("/healthz", "/metrics") if server.public else ()
    return Guard(Starlette(routes=routes), server.names, unguarded)
