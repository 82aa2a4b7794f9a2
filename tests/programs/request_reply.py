"""A request and its reply through pymqi, whose host is never dialled."""

import pymqi
from pymqi import CMQC

manager = pymqi.connect("QM1", "DEV.APP.SVRCONN", "localhost(1414)", "app", "password")
model = pymqi.OD(ObjectName=b"DEV.APP.MODEL.QUEUE", DynamicQName=b"REPLY.*")
replies = pymqi.Queue(manager, model, CMQC.MQOO_INPUT_EXCLUSIVE)
request = pymqi.MD(MsgType=CMQC.MQMT_REQUEST, ReplyToQ=model.ObjectName)
manager.put1("DEV.QUEUE.1", b"pay 10", request)
manager.commit()

served = pymqi.MD()
body = pymqi.Queue(manager, "DEV.QUEUE.1").get(None, served)
address = pymqi.OD(ObjectName=served.ReplyToQ, ObjectQMgrName=served.ReplyToQMgr)
manager.put1(address, body.upper(), pymqi.MD(CorrelId=served.MsgId))
manager.commit()

print(replies.get(None, pymqi.MD(CorrelId=request.MsgId)).decode())
manager.disconnect()
