"""A payment service over STOMP. With the argument `ack-first`, it acknowledges before it posts."""

import os
import queue
import sys

import stomp


class Frames(stomp.ConnectionListener):
    def __init__(self):
        self.requests = queue.Queue()

    def on_message(self, frame):
        self.requests.put(frame)

    def on_disconnected(self):
        # Its supervisor starts it again.
        os._exit(1)


host, port = os.environ["PLEXQ_STOMP"].split(":")
connection = stomp.Connection12([(host, int(port))])
frames = Frames()
connection.set_listener("", frames)
connection.connect(wait=True)
connection.subscribe("/queue/DEV.QUEUE.1", id="1", ack="client-individual")
while True:
    request = frames.requests.get()
    transaction = connection.begin()
    connection.ack(request.headers["ack"], transaction=None if sys.argv[1] == "ack-first" else transaction)
    connection.send("/queue/DEV.QUEUE.2", request.body, transaction=transaction, persistent="true")
    connection.commit(transaction)
