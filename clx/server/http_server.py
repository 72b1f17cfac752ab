"""The HTTP server's connections: their number and timeouts, and the graceful shutdown."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from aiohttp import web

from clx.server.responses import HttpError, build_error_response

# A load balancer keeps an idle connection for 60 seconds. Closing it sooner would fail an occasional request.
IDLE_TIMEOUT = 75  # seconds until a request's headers are complete, from the connection or the previous response
GRACE_PERIOD = 18  # seconds for the requests in progress at shutdown
_FLUSH_TIMEOUT = 0.5  # seconds to send 503 to those that remain
_BACKLOG = 2048
_COMMON_HEADERS = {"X-Content-Type-Options": "nosniff", "Server": "clx"}
_DISABLED_LOG = logging.Logger("aiohttp", logging.CRITICAL)  # aiohttp would log the content of a malformed request.
_log = logging.getLogger("clx.server")


class HttpServer:
    def __init__(self, handler: Callable[[web.BaseRequest], Awaitable[web.Response]], listener: socket.socket) -> None:
        self._handler, self._listener = handler, listener
        self._request_tasks: dict[asyncio.Task[Any], web.RequestHandler] = {}  # with each one's connection
        self.shutdown_requested = asyncio.Event()

    async def serve_until_shutdown(self, max_connections: int) -> None:
        """Return at most `GRACE_PERIOD + _FLUSH_TIMEOUT` seconds after `shutdown_requested` is set.

        Past `max_connections`, each new connection closes the oldest one that has no request in progress.
        """
        loop = asyncio.get_running_loop()
        web_server = web.Server(
            self._handle_request,
            handler_cancellation=True,
            keepalive_timeout=IDLE_TIMEOUT,
            auto_decompress=False,
            access_log=None,
            logger=_DISABLED_LOG,
        )

        def create_connection() -> web.RequestHandler:
            if len(connections := web_server.connections) >= max_connections:
                self._close_oldest_idle_connection(connections)
            return web_server()

        runner = web.ServerRunner(web_server)
        await runner.setup()
        server = await loop.create_server(create_connection, sock=self._listener, backlog=_BACKLOG)
        connections_closed = loop.create_task(server.wait_closed())
        await self.shutdown_requested.wait()

        server.close()
        _log.info("Stopping. Requests in progress have %d seconds.", GRACE_PERIOD)
        loop.call_later(GRACE_PERIOD, self._cancel_requests)
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_PERIOD + _FLUSH_TIMEOUT):
                while self._request_tasks:  # First, as `cleanup` stops reading the bodies that are still arriving.
                    await asyncio.wait(self._request_tasks)
                await runner.cleanup()
                await connections_closed

    async def _handle_request(self, request: web.BaseRequest) -> web.Response:
        task = asyncio.current_task()
        assert task
        self._request_tasks[task] = request.protocol
        try:
            response = await self._handler(request)
        except asyncio.CancelledError:
            if request.transport is None:  # The client has disconnected.
                raise
            response = build_error_response(HttpError(503, "The server is stopping. Send the request again."))
        finally:
            del self._request_tasks[task]
        response.headers.update(_COMMON_HEADERS)
        # A client that gets an early response may or may not send the body, so no later request could be delimited.
        if not request.content.is_eof() or self.shutdown_requested.is_set():
            response.force_close()
        return response

    def _close_oldest_idle_connection(self, connections: list[web.RequestHandler]) -> None:
        busy_connections = set(self._request_tasks.values())
        for connection in connections:
            if connection.connected and connection not in busy_connections:
                connection.force_close()
                return

    def _cancel_requests(self) -> None:
        for task in self._request_tasks:
            task.cancel()
