"""A web site on loopback, whose pages each test supplies."""

import mimetypes
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site:
    """`pages` maps a path to bytes, text, a status, or a function of the request."""

    def __init__(self):
        self.pages = {}
        self.requests = Counter()  # of the GET requests, by path
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.partition("?")[0]
                site.requests[path] += 1
                page = site.pages.get(path, 404)
                self.answer(page(self) if callable(page) else page)

            def answer(self, page, length=None):
                if isinstance(page, int):
                    self.send_error(page)
                elif page is not None:
                    body = page.encode() if isinstance(page, str) else page
                    self.send_response(200)
                    self.send_header(
                        "Content-Type", mimetypes.guess_type(self.path.partition("?")[0])[0] or "text/html"
                    )
                    self.send_header("Content-Length", str(length or len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            def redirect(self, url):
                self.send_response(302)
                self.send_header("Location", url)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_port

    def url(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
