"""The viewer's routes. Each asks the Keepsight server with the rights of its visitor."""

import asyncio
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from keepsight_cli.viewer import forms, messages
from keepsight_cli.viewer.feed import Feed, send_problem
from keepsight_cli.viewer.guards import API_PREFIX, add_headers
from keepsight_cli.viewer.own_session import OwnSession
from keepsight_cli.viewer.visitors import Visitors
from keepsight_client import (
    AuthenticationError,
    InvalidRequestError,
    KeepsightError,
    ReadOnlyError,
    SessionNotFoundError,
    UnavailableError,
)

STATIC = Path(__file__).with_name("static")
_MAX_REQUEST_BYTES = 16 << 10
_HEARTBEAT_SECONDS = 20.0  # finds a page that has vanished without closing its connection
_CLOSE_SECONDS = 1.0
_HTTP_STATUSES = (
    (ReadOnlyError, 403),
    (AuthenticationError, 401),
    (SessionNotFoundError, 404),
    (UnavailableError, 503),
    (KeepsightError, 400),
)


def create_app(
    guard: Middleware, visitors: Visitors, own_session: OwnSession | None = None
) -> web.Application:
    routes = _Routes(visitors, own_session)
    app = web.Application(middlewares=[guard, _errors_as_json], client_max_size=_MAX_REQUEST_BYTES)
    app.add_routes(
        [
            web.get("/", routes.page),
            web.static("/static", STATIC),
            web.get(f"{API_PREFIX}caller", routes.caller),
            web.post(f"{API_PREFIX}sign-in", routes.sign_in),
            web.post(f"{API_PREFIX}sign-out", routes.sign_out),
            web.get(f"{API_PREFIX}sessions", routes.sessions),
            web.get(f"{API_PREFIX}thumbnail", routes.thumbnail),
            web.get(f"{API_PREFIX}feed", routes.feed),
            web.post(f"{API_PREFIX}command", routes.command),
            web.post(f"{API_PREFIX}playback", routes.playback),
        ]
    )
    app.on_response_prepare.append(add_headers)
    app.on_shutdown.append(routes.close_feeds)
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except KeepsightError as error:
        status = next(status for kind, status in _HTTP_STATUSES if isinstance(error, kind))
        return web.json_response(messages.problem_json(error), status=status)


class _Routes:
    def __init__(self, visitors: Visitors, own_session: OwnSession | None) -> None:
        self._visitors = visitors
        self._own_session = own_session
        self._sockets: set[web.WebSocketResponse] = set()

    async def page(self, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def caller(self, request: web.Request) -> web.Response:
        client = self._visitors.client_for(request)
        caller = await client.get_caller()
        return web.json_response(
            {
                "principal": caller.principal,
                "readOnly": caller.read_only,
                "signedIn": self._visitors.has_signed_in(request),
                "server": client.address,
            }
        )

    async def sign_in(self, request: web.Request) -> web.Response:
        form = await forms.read_form(request, forms.SignInForm)
        response = web.json_response({})
        await self._visitors.sign_in(request, form.token.strip(), response)
        return response

    async def sign_out(self, request: web.Request) -> web.Response:
        response = web.json_response({})
        self._visitors.sign_out(request, response)
        return response

    async def sessions(self, request: web.Request) -> web.Response:
        sessions = await self._visitors.client_for(request).list_sessions()
        return web.json_response(
            [messages.session_json(each, self._own_session) for each in sessions]
        )

    async def thumbnail(self, request: web.Request) -> web.Response:
        client = self._visitors.client_for(request)
        query = await forms.read_form(request, forms.PictureQuery)
        size = query.side, query.side
        picture = await client.get_picture(query.session, max_size=size, allow_older=True)
        return web.Response(body=picture.jpeg, content_type="image/jpeg")

    async def feed(self, request: web.Request) -> web.StreamResponse:
        query = await forms.read_form(request, forms.PictureQuery)
        # A page cannot read why a handshake failed, so the feed itself says who must sign in.
        socket = web.WebSocketResponse(
            timeout=_CLOSE_SECONDS,
            heartbeat=_HEARTBEAT_SECONDS,
            compress=False,
            max_msg_size=_MAX_REQUEST_BYTES,
        )
        await socket.prepare(request)
        self._sockets.add(socket)
        try:
            await Feed(
                socket,
                lambda: self._visitors.client_for(request),
                query.session,
                query.side,
                self._own_session,
            ).run()
        finally:
            self._sockets.remove(socket)
        return socket

    async def command(self, request: web.Request) -> web.Response:
        client = self._visitors.client_for(request)
        await (await forms.read_form(request, forms.CommandForm)).send(client)
        return web.json_response({})

    async def playback(self, request: web.Request) -> web.Response:
        """Only a viewer on loopback has a session of its own, so any visitor may pause it."""
        form = await forms.read_form(request, forms.PlaybackForm)
        playback = self._own_session and self._own_session.playback
        if not playback:
            raise InvalidRequestError("this viewer is playing no file")
        playback.paused = form.paused
        return web.json_response(messages.playback_json(playback))

    async def close_feeds(self, _: web.Application) -> None:
        async def close(socket: web.WebSocketResponse) -> None:
            if self._own_session:
                await send_problem(socket, {"reason": "FINISHED"})
            await socket.close()

        # A page that has stopped reading must not keep the command from ending.
        closings = (asyncio.wait_for(close(socket), _CLOSE_SECONDS) for socket in self._sockets)
        await asyncio.gather(*closings, return_exceptions=True)
