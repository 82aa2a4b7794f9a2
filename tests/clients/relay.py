"""A network that loses answers."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class LosingRelay(socketserver.ThreadingTCPServer):
    """Passes every request on to a server, and hangs up in place of the answer to any but a GET."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, server_address):
        super().__init__(("127.0.0.1", 0), Conversation)
        host, port = server_address.split(":")
        self.target = (host, int(port))
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Conversation(socketserver.BaseRequestHandler):
    def handle(self):
        loses_answer = False
        with suppress(ConnectionError), socket.create_connection(self.server.target) as server:
            while True:
                sender = select.select([self.request, server], [], [])[0][0]
                data = sender.recv(65536)
                if not data or (sender is server and loses_answer):
                    return
                if sender is server:
                    self.request.sendall(data)
                else:
                    loses_answer |= data.startswith((b"POST ", b"DELETE "))
                    server.sendall(data)
