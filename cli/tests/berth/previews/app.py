"""A dev server for the tests, with a path for each way to behave. Its arguments are a name and a port."""
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        print("asked", self.path.split("?")[0], flush=True)

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/hang":
            print("hanging", flush=True)
            self.rfile.read()
        elif url.path == "/flood":
            self.reply(200, [("Connection", "close")])
            while True:
                self.wfile.write(bytes(1 << 16))
        elif url.path == "/events":
            self.reply(200, [("Transfer-Encoding", "chunked")], b"5\r\nfirst\r\n")
            threading.Event().wait()
        elif url.path == "/socket":
            protocol = self.headers["Sec-WebSocket-Protocol"]
            self.reply(101, [("Connection", "Upgrade"), ("Upgrade", "websocket"), ("Sec-WebSocket-Protocol", protocol)])
            while data := self.rfile.read1():
                self.wfile.write(data.upper())
            self.close_connection = True
        elif url.path == "/redirect":
            self.reply(302, [*parse_qsl(url.query), ("Content-Length", "0")])
        elif url.path == "/chunks":
            received = 0
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                received += len(self.rfile.read(size + 2)) - 2
            self.describe(received)
            self.rfile.readline()
        elif url.path == "/drop" and hasattr(self, "has_answered"):
            self.close_connection = True
        else:
            self.describe(0)

    def do_POST(self):
        self.describe(len(self.rfile.read(int(self.headers["Content-Length"]))))

    def describe(self, received):
        self.has_answered = True
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.dumps({"name": sys.argv[1], "path": self.path, "received": received, "headers": headers}).encode()
        self.reply(200, [("Content-Length", len(body)), ("Cache-Control", "max-age=60")], body)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


server = Server(("127.0.0.1", int(sys.argv[2])), App)
print(f"listening on {server.server_port}.", flush=True)
server.serve_forever()
