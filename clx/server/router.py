"""What surrounds every route: the access checks, errors as JSON, and timing."""

from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter
from typing import Literal, NamedTuple

from aiohttp import web

from clx.server.metrics import Timings
from clx.server.refusals import Access
from clx.server.responses import HttpError, build_error_response
from clx.server.watcher import Served, Watcher

_ALLOWED_METHODS = {"GET": ("GET", "HEAD"), "POST": ("POST",)}


class HttpRoute(NamedTuple):
    method: Literal["GET", "POST"]
    handler: Callable[[web.BaseRequest, Served], Awaitable[web.Response]]
    public: bool = False
    """Whether it needs no token."""


class Router:
    def __init__(self, routes: Mapping[str, HttpRoute], watcher: Watcher, access: Access, timings: Timings) -> None:
        self._routes, self._watcher, self._access, self._timings = routes, watcher, access, timings

    async def dispatch_request(self, request: web.BaseRequest) -> web.Response:
        """Answer with the model that is served when the request starts. `Clx-Model` names it, also for an error."""
        start_time, served = perf_counter(), self._watcher.served
        route, names_model = self._routes.get(request.path), False
        try:
            self._access.check_origin(request.headers, request.method)
            if route is None:
                raise HttpError(404, "There is no such path. /openapi.json lists them.")
            if not route.public:
                self._access.check_token(request.headers)
                names_model = True
            if request.method not in (methods := _ALLOWED_METHODS[route.method]):
                raise HttpError(405, f"{request.path} takes {route.method}.", {"Allow": ", ".join(methods)})
            response = await route.handler(request, served)
        except Exception as error:
            response = build_error_response(error)
        if names_model:
            response.headers["Clx-Model"] = served.name
        self._timings.add(request.path if route else "other", response.status, perf_counter() - start_time)
        return response
