"""Serves the live page from a thread of its own.

Browsers ask for the newest state, which is encoded at most once a tick however many ask. Nothing
is queued for them, so a slow one sees fewer states and holds nobody up.
"""

import asyncio
import ipaddress
import logging
import socket
from contextlib import suppress
from importlib.resources import files
from threading import Event, Thread
from typing import Self

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from nodes.errors import InputError
from simnet.web.view import TICK, View

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/charts.js": ("charts.js", "text/javascript"),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


class LivePage:
    """A page at `PORT` on loopback, or at `HOST:PORT`. It is served inside a `with` block."""

    def __init__(self, address: str | int) -> None:
        host, port = _parse(str(address))
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise InputError(
                f"--web {address}: cannot listen there: {error.strerror}. "
                "Choose another port or address, or port 0 for any free one."
            ) from None
        self.url = f"{URL.build(scheme='http', host=host, port=self._socket.getsockname()[1])}/"
        machine = socket.gethostname().lower()
        self._names = {"localhost", host, machine, f"{machine}.local"}
        self._views: list[View] = []
        self._state: bytes | None = None
        self._closing = Event()
        self._thread = Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def add(self, view: View) -> View:
        """Give a pipeline its own section of the page."""
        self._views.append(view)
        return view

    def __enter__(self) -> Self:
        self._thread.start()
        log.info("The live page is at %s", self.url)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    async def _serve(self) -> None:
        app = web.Application(middlewares=[self._guard])
        app.add_routes([web.get(path, _send_file) for path in _FILES])
        app.add_routes([web.get("/state.json", self._send_state)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=TICK)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        while not self._closing.is_set():
            for view in self._views:
                view.digest()
            self._state = None
            await asyncio.sleep(TICK)
        await runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._is_ours(request.host):
            raise web.HTTPForbidden(text="Open this page by the machine's own name or address.")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    def _is_ours(self, authority: str) -> bool:
        """A foreign site can point its own name here to read the page, but not a bare address."""
        with suppress(ValueError):
            host = URL.build(authority=authority).host or ""
            return host in self._names or bool(ipaddress.ip_address(host))
        return False

    async def _send_state(self, _: web.Request) -> web.Response:
        if self._state is None:
            self._state = msgspec.json.encode([view.state() for view in self._views])
        return web.Response(body=self._state, content_type="application/json")


async def _send_file(request: web.Request) -> web.Response:
    name, kind = _FILES[request.path]
    body = files("simnet.web").joinpath("static", name).read_bytes()
    return web.Response(body=body, content_type=kind, charset="utf-8")


def _parse(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--web {address}: give a port such as 8000, or HOST:PORT.")
    return host.strip("[]").lower() or "127.0.0.1", int(port)
