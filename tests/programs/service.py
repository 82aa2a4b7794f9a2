"""A payment service with the flaw that its argument names, or with none."""

import contextlib
import sys
import time

import ibmmq as mq
from ibmmq import CMQC

FLAW = sys.argv[1]
assert FLAW in ("none", "get-outside", "blind-retry", "no-pause")


def serve(manager, unconfirmed):
    requests = mq.Queue(manager, "DEV.QUEUE.1", CMQC.MQOO_INPUT_SHARED)
    ledger = mq.Queue(manager, "DEV.QUEUE.2", CMQC.MQOO_OUTPUT)
    syncpoint = CMQC.MQGMO_NO_SYNCPOINT if FLAW == "get-outside" else CMQC.MQGMO_SYNCPOINT
    options = mq.GMO(Options=syncpoint | CMQC.MQGMO_WAIT | CMQC.MQGMO_FAIL_IF_QUIESCING, WaitInterval=-1)
    while True:
        if unconfirmed:
            body, request_id = unconfirmed[0]
        else:
            request = mq.MD()
            body = requests.get(None, request, options)
            request_id = request.MsgId
        posting = mq.MD(CorrelId=request_id, Persistence=CMQC.MQPER_PERSISTENT)
        ledger.put(body, posting, mq.PMO(Options=CMQC.MQPMO_SYNCPOINT))
        if FLAW == "blind-retry":
            unconfirmed[:] = [(body, request_id)]
        manager.commit()
        unconfirmed.clear()


def main():
    unconfirmed = []
    while True:
        manager = None
        try:
            manager = mq.connect("QM1")
            serve(manager, unconfirmed)
        except mq.MQMIError:
            if manager:
                # MQDISC would commit.
                with contextlib.suppress(mq.MQMIError):
                    manager.backout()
                with contextlib.suppress(mq.MQMIError):
                    manager.disconnect()
        if FLAW != "no-pause":
            time.sleep(0.1)


main()
