"""A folder served on loopback."""

import contextlib
import functools
import http.server
import threading


class _Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if status := self.server.fault(self.command, self.path):
            return self.send_error(status)
        return super().send_head()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def static_server(folder, fault=lambda method, path: None):
    """`fault` gives the status with which a request fails, or None."""
    handler = functools.partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.fault, server.address = fault, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
