"""The web UI's server. It answers on loopback only, and only under the secret path of its launch URL."""

import mimetypes
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from video_context.core.errors import VideoContextError
from video_context.core.operations import OPERATIONS
from video_context.library import Library, call

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # The token is in the path.
    "X-Content-Type-Options": "nosniff",
}


def _guarded(app: ASGIApp, token: str, port: int) -> ASGIApp:
    """Refuse requests without the token. It is in the path, since a cookie would go to every port on this machine."""
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        host = headers.get("host")
        given = scope["path"][1:].partition("/")[0]
        ours = host in hosts and headers.get("origin", f"http://{host}") == f"http://{host}"
        if ours and secrets.compare_digest(given.encode(), token.encode()):
            await app(scope, receive, with_headers)
        else:
            await PlainTextResponse("Open the address that `video-context view` printed.", 403)(scope, receive, send)

    return guard


def create(library: Library, token: str, port: int) -> ASGIApp:
    """Return the application, which answers only under the token's path and for this port on loopback."""

    async def read(request: Request) -> Response:
        operation = OPERATIONS.get(request.path_params["operation"])
        if not operation or not operation.read_only:
            raise VideoContextError("INVALID_ARGUMENT", "The web UI can only read the library.")
        given: dict[str, str | list[str]] = {}
        for name in request.query_params:
            values = request.query_params.getlist(name)
            given[name] = values if len(values) > 1 else values[0]
        return JSONResponse((await run_in_threadpool(call, library, operation, given)).as_dict())

    def script(request: Request) -> Response:
        return JSONResponse(library.script(request.path_params["video"]).as_dict())

    def picture(request: Request) -> Response:
        side = 1600 if "large" in request.query_params else 400
        image = library.thumbnail(request.path_params["video"], request.query_params.get("t"), side)
        if not image:
            return Response(status_code=204)
        return Response(image, headers={"Cache-Control": "private, max-age=60"}, media_type="image/jpeg")

    def media(request: Request) -> Response:
        if not (path := library.source_file(request.path_params["video"])):
            raise VideoContextError("FILE_NOT_FOUND", "The source is not at hand.")
        kind = mimetypes.guess_type(path.name)[0] or ""
        return FileResponse(path, media_type=kind if kind.startswith(("video/", "audio/")) else "video/mp4")

    def export(request: Request) -> Response:
        video, file_format = request.path_params["video"], request.path_params["format"]
        data = library.render_transcript(video, file_format, slides="slides" in request.query_params)
        name = quote(library.export_name(video, file_format), safe="")
        return Response(
            data, 200, {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}, "application/octet-stream"
        )

    def filmstrip(request: Request) -> Response:
        return Response(library.get_filmstrip(request.path_params["video"]).image, media_type="image/jpeg")

    def corrections(request: Request) -> Response:
        return JSONResponse(library.list_corrections(request.path_params["video"]).as_dict())

    def cited(request: Request) -> Response:
        return Response(library.cited_frame(request.path_params["sha256"]), media_type="image/jpeg")

    def refusal(_: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400)

    routes = [
        Route("/api/{operation}", read),
        Route("/video/{video}/script", script),
        Route("/video/{video}/picture", picture),
        Route("/video/{video}/media", media),
        Route("/video/{video}/filmstrip", filmstrip),
        Route("/video/{video}/corrections", corrections),
        Route("/frame/{sha256}", cited),
        Route("/video/{video}/export/{format}", export),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return _guarded(
        Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers={VideoContextError: refusal}),
        token,
        port,
    )


def serve(library: Library, port: int, listening: Callable[[str], object]) -> None:
    """Serve the web UI until Ctrl-C. `listening` is given its address."""
    library.open()
    mimetypes.add_type("text/javascript", ".js")  # Windows often says otherwise, and modules then do not load.
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise VideoContextError("INVALID_ARGUMENT", f"Port {port} cannot be used: {error.strerror}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token = secrets.token_urlsafe(24)
    _, port = listener.getsockname()
    listening(f"http://127.0.0.1:{port}/{token}/")
    app = create(library, token, port)
    config = uvicorn.Config(
        app, log_level="error", access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])
