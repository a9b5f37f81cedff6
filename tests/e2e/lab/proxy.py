"""Stands between a manager and its API server, to make the server late, or refuse it."""
import contextlib
import http.server
import socket
import ssl
import threading
from urllib.parse import parse_qs, urlsplit

from .api import NETWORK_ERRORS
from .plane import free_port

PASSED_ON = ("Accept", "Authorization", "Content-Type")


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def relay(self):
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if status := proxy.refuse(self):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            return self.end_headers()
        upstream = proxy.api.connect()
        try:
            upstream.request(self.command, self.path, body,
                             {name: self.headers[name] for name in PASSED_ON if name in self.headers})
            self.pass_back(upstream.getresponse())
        except NETWORK_ERRORS:
            self.close_connection = True
        finally:
            upstream.close()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def pass_back(self, response):
        self.send_response(response.status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        is_watch = "watch" in parse_qs(urlsplit(self.path).query)
        self.server.proxy.connections.add(self.connection)
        while piece := response.read1():
            if is_watch:
                self.server.proxy.events_flow.wait()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


class Proxy:
    """refuse(request) gives a status to answer with, or None to pass the request on."""

    def __init__(self, plane):
        self.api, self.port = plane.api, free_port()
        self.refuse = lambda request: None
        self.connections = set()
        self.events_flow = threading.Event()
        self.events_flow.set()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.cert, plane.key)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Relay)
        self.server.proxy = self
        self.server.handle_error = lambda *_: None
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True, do_handshake_on_connect=False)
        self.server.socket.listen(128)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.events_flow.set()
        self.server.shutdown()
        self.server.server_close()
        self.cut()

    def hold_events(self, seconds):
        """What the watches report from now on arrives only after that long."""
        self.events_flow.clear()
        threading.Timer(seconds, self.events_flow.set).start()

    def cut(self):
        """Breaks the connections that are open."""
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self.connections.clear()
