"""What the reports port serves: the pages, `/fleet.json` and `/metrics`, each read from the home at every request."""

import re

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from toolwear_assets.deployment import open_home
from toolwear_assets.home import Home
from toolwear_assets.metrics import FleetCollector
from toolwear_assets.results.fleet import plant_status, status_rows
from toolwear_ml.errors import InputError

_PAGE = re.compile(r"((?:\w{1,200}/){0,3}[\w-]{1,200})\.html", re.ASCII)
_LIVE = {"Cache-Control": "no-store"}


def reports_app(home: Home | None = None) -> Starlette:
    """Return the application for that home, or for the environment's."""
    plant = (home or open_home()).plant

    def fleet(_: Request) -> Response:
        return JSONResponse([row for rig in plant_status(plant) for row in status_rows(rig)], headers=_LIVE)

    def metrics(request: Request) -> Response:
        encode, kind = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(FleetCollector(plant)), media_type=kind, headers=_LIVE)

    def page(request: Request) -> Response:
        path = request.path_params["path"]
        named = _PAGE.fullmatch(path or "index.html")
        if named and (text := plant.read_report(named[1])) is not None:
            return HTMLResponse(text, headers=_LIVE)
        if not path:
            return RedirectResponse("fleet.html")
        return PlainTextResponse("There is no such page, or it has not been written yet.", 404, _LIVE)

    def unavailable(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 503)

    routes = [Route("/fleet.json", fleet), Route("/metrics", metrics), Route("/{path:path}", page)]
    return Starlette(routes=routes, exception_handlers={InputError: unavailable})
