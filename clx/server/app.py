"""The server's routes."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import Metric

from clx.prediction.answers import AbstentionError, as_object, common_language, explain_labels
from clx.prediction.files import Labelling
from clx.prediction.sampling import drift_of
from clx.server.bodies import parse_json, read_json_body, read_upload
from clx.server.metrics import Timings, Traffic, drift_metrics, model_metrics
from clx.server.openapi import describe
from clx.server.page import render_page
from clx.server.predictor import Predictor, encoder_use
from clx.server.refusals import Access, Room
from clx.server.responses import JSON, build_json_response
from clx.server.router import HttpRoute, Router
from clx.server.schemas import MOST_FILES, MOST_WAITING, ExplainRequest, Health, ModelReply, PredictRequest
from clx.server.uploads import sort_file
from clx.server.watcher import Served, Watcher


class Service:
    def __init__(self, watcher: Watcher, access: Access, threads: int) -> None:
        self._watcher, self._access, self._threads = watcher, access, threads
        self._timings, self._traffic = Timings(), Traffic()
        self._slow, self._files = ThreadPoolExecutor(1, "clx-slow"), ThreadPoolExecutor(1, "clx-files")
        self._metrics_executor = ThreadPoolExecutor(1, "clx-metrics")
        self._slow_room, self._file_room = Room(MOST_WAITING, "large requests"), Room(MOST_FILES, "files")
        self._predictor = Predictor(self._traffic, watcher.use, threads, self._slow, self._slow_room)
        self._page, self._policy = render_page()

    def build_router(self) -> Router:
        routes = {
            "/predict": HttpRoute("POST", self._predict_texts),
            "/explain": HttpRoute("POST", self._explain_text),
            "/sort": HttpRoute("POST", self._sort_upload),
            "/model": HttpRoute("GET", self._get_model),
            "/metrics": HttpRoute("GET", self._get_metrics),
            "/health": HttpRoute("GET", self._get_health, public=True),
            "/openapi.json": HttpRoute("GET", self._get_openapi, public=True),
            "/": HttpRoute("GET", self._get_page, public=True),
        }
        return Router(routes, self._watcher, self._access, self._timings)

    async def _predict_texts(self, request: web.BaseRequest, served: Served) -> web.Response:
        body = await read_json_body(request)
        predictions = await self._predictor.predict(served, parse_json(body, PredictRequest), len(body))
        return web.Response(body=predictions, content_type=JSON)

    async def _explain_text(self, request: web.BaseRequest, served: Served) -> web.Response:
        options = parse_json(await read_json_body(request), ExplainRequest)

        def build_response() -> web.Response:
            language = options.language or None
            try:
                explanations = explain_labels(
                    served.model, options.text, language, options.label, "The option `language`"
                )
            except AbstentionError as error:
                return build_json_response(error.to_dict(), status=400)
            return build_json_response({"explanations": [as_object(each) for each, _ in explanations]})

        with self._slow_room.taken():
            return await _run_in_executor(self._slow, build_response)

    async def _sort_upload(self, request: web.BaseRequest, served: Served) -> web.Response:
        with self._file_room.taken():
            query, content = await read_upload(request)
            use = encoder_use(served, query, self._watcher.use)
            language = common_language(served.model, query.language, use, "language") if query.language else None
            job, cancelled = Labelling(served.model, language, use, self._threads), threading.Event()
            try:
                return await _run_in_executor(self._files, lambda: sort_file(job, query, content, cancelled))
            finally:
                cancelled.set()

    async def _get_model(self, _: web.BaseRequest, served: Served) -> web.Response:
        model, verdicts = served.model, served.model.about.get("verdicts", {})
        encoder = model.cascade.encoder.identity.name if model.cascade and self._watcher.use != "never" else None
        languages = {code: verdicts.get(code) for code in model.languages}
        return build_json_response(ModelReply(served.name, model.classes, model.multilabel, languages, encoder))

    async def _get_metrics(self, _: web.BaseRequest, served: Served) -> web.Response:
        """It has its own thread and no limit, as monitoring matters most under load."""
        latest = list(self._traffic.latest)
        counts = [*self._timings.metrics(), *self._traffic.metrics(), *model_metrics(self._watcher)]

        def render_metrics() -> bytes:
            drift = drift_of(served.model, latest, self._watcher.use)
            return generate_latest(
                _Collected([*counts, *drift_metrics(drift), *ProcessCollector(registry=None).collect()])
            )

        body = await _run_in_executor(self._metrics_executor, render_metrics)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _get_health(self, request: web.BaseRequest, served: Served) -> web.Response:
        """A stale server still answers 200. To restart it would lose the one model that works."""
        error = self._watcher.error
        health = Health("stale" if error else "ok", served.name, served.loaded.isoformat(timespec="seconds"), error)
        return build_json_response(health if self._access.admits(request.headers) else Health(health.status))

    async def _get_openapi(self, *_: object) -> web.Response:
        return build_json_response(describe(needs_token=self._access.token is not None))

    async def _get_page(self, *_: object) -> web.Response:
        return web.Response(
            text=self._page, headers={"Content-Security-Policy": self._policy}, content_type="text/html"
        )


@dataclass(frozen=True)
class _Collected:
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def _run_in_executor[R](executor: Executor, function: Callable[[], R]) -> R:
    return await asyncio.get_running_loop().run_in_executor(executor, function)
