"""Real failures of the group, as IBM's Python binding meets them."""

import contextlib
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import ibmmq as mq
import pytest
from ibmmq import CMQC, CMQCFC

BOTH = CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_OUTPUT


def connect(name="QSG1", options=0):
    manager = mq.QueueManager(None)
    manager.connect_with_options(name, cno=mq.CNO(Options=CMQC.MQCNO_HANDLE_SHARE_BLOCK | options))
    return manager


@contextmanager
def gives(reason, completion=CMQC.MQCC_FAILED):
    with pytest.raises(mq.MQMIError) as raised:
        yield
    assert (raised.value.comp, raised.value.reason) == (completion, reason)


def at_once():
    return mq.PMO(Options=CMQC.MQPMO_NO_SYNCPOINT)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_2009_from_a_failed_member_backs_out_and_keeps_what_was_committed(site):
    manager = connect("MQ02")
    queue = mq.Queue(manager, "PAY", BOTH)
    queue.put(b"kept", None, at_once())
    assert queue.get() == b"kept"
    queue.put(b"uncommitted")
    site.run("fail", "member:MQ02")
    with gives(2009):
        manager.commit()
    with gives(2059):
        connect("MQ02")
    descriptor = mq.MD()
    waiting = mq.GMO(Options=CMQC.MQGMO_WAIT, WaitInterval=60_000)
    assert mq.Queue(connect(), "PAY", BOTH).get(None, descriptor, waiting) == b"kept"
    assert descriptor.BackoutCount == 1
    assert site.bodies("PAY") == []


def test_2048_and_2053_leave_the_unit_as_it_was(site):
    manager = connect()
    manager.put1("ONE", b"first")
    with gives(2053):
        manager.put1("ONE", b"second")
    with gives(2048):
        manager.put1("QUOTE", b"quote", mq.MD(Persistence=CMQC.MQPER_PERSISTENT))
    assert site.bodies("ONE") == []
    manager.disconnect()
    assert (site.bodies("ONE"), site.bodies("QUOTE")) == (["first"], [])


def test_2192_from_a_full_structure(serve):
    server = serve("dev", "--set", "layouts.dev.structures.APP1.size=23MiB")
    queue = mq.Queue(connect("QM1"), "DEV.QUEUE.1", BOTH)
    put = 0
    with gives(2192):
        while True:
            queue.put(b"x" * 100, None, at_once())
            put += 1
    assert f"CURDEPTH({put})" in server.mqsc("DISPLAY QLOCAL(DEV.QUEUE.1) CURDEPTH")


def test_2010_from_a_body_past_the_servers_stated_limit(serve):
    server = serve("dev", "--max-message", "1KiB")
    manager = connect("QM1")
    manager.put1("DEV.QUEUE.1", b"x" * 1024)
    with gives(2010):
        manager.put1("DEV.QUEUE.1", b"x" * 1025)
    manager.commit()
    assert server.bodies("DEV.QUEUE.1") == ["x" * 1024]


def test_2345_from_a_lost_link_while_private_queues_work_on(site):
    manager = connect("MQ02")
    queue = mq.Queue(manager, "PAY", BOTH)
    site.run("fail", "link:MQ02")
    with gives(2345):
        queue.put(b"lost")
    manager.put1("OWN", b"private")
    site.run("restart", "link:MQ02")
    manager.put1("PAY", b"shared")
    assert mq.Queue(manager, "OWN", BOTH).get() == b"private"
    manager.commit()
    assert site.bodies("PAY") == ["shared"]


def test_2373_and_then_2003_from_a_failed_structure(site):
    manager = connect()
    queue = mq.Queue(manager, "PAY", BOTH)
    queue.put(b"request", None, at_once())
    queue.put(b"quote", mq.MD(Persistence=CMQC.MQPER_NOT_PERSISTENT), at_once())
    queue.get()
    manager.put1("QUOTE", b"reply")
    site.run("fail", "structure:KEPT")
    with gives(2373):
        queue.put(b"refused")
    with gives(2003, CMQC.MQCC_WARNING):
        manager.commit()
    site.run("restart", "structure:KEPT")
    with gives(2373):
        queue.get()
    assert (site.bodies("PAY"), site.bodies("QUOTE")) == (["request"], [])


@pytest.mark.parametrize(("options", "reason"), [(0, 2161), (CMQC.MQCNO_CLIENT_BINDING, 2202)])
def test_a_quiescing_member_tells_those_that_ask_and_stops_when_they_have_gone(site, options, reason):
    manager = connect("MQ02", options)
    queue = mq.Queue(manager, "PAY", BOTH)
    asking = mq.GMO(Options=CMQC.MQGMO_WAIT | CMQC.MQGMO_FAIL_IF_QUIESCING, WaitInterval=60_000)
    threading.Timer(0.2, site.mqsc, ["STOP QMGR CMDSCOPE(MQ02) MODE(QUIESCE)"]).start()
    with gives(reason):
        queue.get(None, mq.MD(), asking)
    queue.put(b"last")
    assert "QUIESCING" in site.mqsc("DISPLAY GROUP")
    manager.disconnect()
    assert "INACTIVE" in site.mqsc("DISPLAY GROUP")
    assert site.bodies("PAY") == ["last"]


def test_reconnection_moves_to_another_member_with_its_events_and_2003(site):
    manager = connect(options=CMQC.MQCNO_RECONNECT)
    events = []
    handler = mq.CBD(CallbackType=CMQC.MQCBT_EVENT_HANDLER)
    handler.CallbackFunction = lambda **given: events.append(given["cbc"].Reason)
    manager.cb(operation=CMQC.MQOP_REGISTER, cbd=handler)
    queue = mq.Queue(manager, "PAY", BOTH)
    model = mq.OD(ObjectName="SYSTEM.DEFAULT.MODEL.QUEUE", DynamicQName="REPLY.*")
    replies = mq.Queue(manager, model, BOTH)
    queue.put(b"undone")
    site.run("fail", "member:MQ01")
    with gives(2003):
        queue.put(b"also undone")
    with gives(2003, CMQC.MQCC_WARNING):
        manager.commit()
    queue.put(b"done")
    replies.put(b"reply")
    manager.commit()
    assert events == [2544, 2545]
    assert (site.bodies("PAY"), replies.get()) == (["done"], b"reply")


def test_programs_still_meet_on_one_member_after_the_first_has_come_back(site):
    site.run("fail", "member:MQ01")
    early = connect()
    early.put1("OWN", b"private", None, at_once())
    site.run("restart", "member:MQ01")

    def has_restarted():
        with contextlib.suppress(mq.MQMIError):
            return connect("MQ01")

    eventually(has_restarted)
    assert mq.Queue(connect(), "OWN", BOTH).get() == b"private"


def test_a_sites_definitions_get_no_expiry_scan_that_they_did_not_ask_for(site):
    assert "EXPRYINT(OFF)" in site.mqsc("DISPLAY QMGR EXPRYINT")


def test_a_reconnection_that_cannot_reopen_a_queue_gives_2548(site):
    queue = mq.Queue(connect(options=CMQC.MQCNO_RECONNECT), mq.OD(ObjectName="LASTING", DynamicQName="MADE"), BOTH)
    site.run("fail", "member:MQ01")
    with gives(2548):
        queue.get()


def test_a_program_that_dies_is_backed_out_even_while_it_waits_and_has_a_child(site):
    site.run("put", "PAY", script="request")
    program = """
import ibmmq as mq, os, time
queue = mq.Queue(mq.QueueManager("QSG1"), "PAY", mq.CMQC.MQOO_INPUT_SHARED)
queue.get()
child = os.fork()
if child == 0:
    os.read(0, 1)
    os._exit(0)
print("got", flush=True)
queue.get(None, mq.MD(), mq.GMO(Options=mq.CMQC.MQGMO_WAIT, WaitInterval=-1))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"got\n"
        process.send_signal(signal.SIGKILL)
        eventually(lambda: site.bodies("PAY") == ["request"])


def test_ebcdic_and_properties_cross_between_the_mqi_and_the_other_surfaces(site):
    manager = connect()
    queue = mq.Queue(manager, "PAYMENTS", BOTH)
    mainframe = {"Format": CMQC.MQFMT_STRING, "CodedCharSetId": 500}
    queue.put("größe".encode("cp500"), mq.MD(**mainframe), at_once())
    assert '"ccsid":500' in site.run("browse", "PAY", "--format", "json")
    assert queue.get(None, mq.MD(), mq.GMO(Options=CMQC.MQGMO_CONVERT)) == "größe".encode()

    site.run("put", "PAY", "--property", "colour=red", script="plain")
    headers = []
    assert queue.get_rfh2(None, mq.MD(), mq.GMO(), headers) == b"plain"
    assert headers[0]["usr"].strip() == b"<usr><colour>red</colour></usr>"


def test_a_confirmation_comes_to_a_dynamic_queue_and_a_remote_put_to_its_transmission_queue(site):
    manager = connect()
    model = mq.OD(ObjectName="LASTING", DynamicQName="REPORTS.*")
    reports = mq.Queue(manager, model, BOTH)
    request = mq.MD(Report=CMQC.MQRO_COA | CMQC.MQRO_COD, ReplyToQ=model.ObjectName)
    manager.put1("PAY", b"pay", request)
    manager.put1("THEIRS", b"far")
    manager.commit()
    mq.Queue(manager, "PAY", BOTH).get()
    manager.commit()
    with gives(2055):
        reports.close(CMQC.MQCO_DELETE)
    for feedback in [CMQC.MQFB_COA, CMQC.MQFB_COD]:
        report = mq.MD(CorrelId=request.MsgId)
        reports.get(None, report)
        assert report.Feedback == feedback
    held = mq.Queue(manager, "FAR", BOTH).get()
    assert (held[8:14], held[428:]) == (b"PAY.IN", b"far")
    manager.commit()
    reports.close(CMQC.MQCO_DELETE)
    assert "NO QLOCAL FOUND" in site.mqsc("DISPLAY QLOCAL(REPORTS.*)")


def test_pcf_does_what_mqsc_does(site):
    manager = connect()
    pcf = mq.PCFExecute(manager)
    name = {CMQC.MQCA_Q_NAME: b"New.q"}
    local = {**name, CMQC.MQIA_Q_TYPE: CMQC.MQQT_LOCAL}
    pcf.MQCMD_PING_Q_MGR()
    shared = {CMQC.MQIA_QSG_DISP: CMQC.MQQSGD_SHARED, CMQC.MQCA_CF_STRUC_NAME: b"KEPT"}
    pcf.MQCMD_CREATE_Q({**local, **shared, CMQC.MQCA_Q_DESC: b"it's') MAXDEPTH(1"})
    with gives(CMQCFC.MQRCCF_OBJECT_ALREADY_EXISTS):
        pcf.MQCMD_CREATE_Q({**local, **shared})
    pcf.MQCMD_CHANGE_Q({**local, CMQC.MQIA_MAX_Q_DEPTH: 7})
    [queue] = pcf.MQCMD_INQUIRE_Q(name)
    assert (queue[CMQC.MQIA_MAX_Q_DEPTH], queue[CMQC.MQCA_Q_DESC].strip()) == (7, b"it's') MAXDEPTH(1")
    manager.put1("New.q", b"x", None, at_once())
    assert pcf.MQCMD_INQUIRE_Q_STATUS(name)[0][CMQC.MQIA_CURRENT_Q_DEPTH] == 1
    with gives(2055):
        pcf.MQCMD_DELETE_Q(name)
    pcf.MQCMD_CLEAR_Q(name)
    escape = {CMQCFC.MQIACF_ESCAPE_TYPE: CMQCFC.MQET_MQSC, CMQCFC.MQCACF_ESCAPE_TEXT: b"DIS QL('New.q') CURDEPTH"}
    assert b"CURDEPTH(0)" in pcf.MQCMD_ESCAPE(escape)[0][CMQCFC.MQCACF_ESCAPE_TEXT]
    pcf.MQCMD_DELETE_Q(name)
    with gives(2085):
        pcf.MQCMD_INQUIRE_Q(name)
    with gives(CMQCFC.MQRCCF_CFH_COMMAND_ERROR):
        pcf.MQCMD_INQUIRE_CHANNEL({CMQCFC.MQCACH_CHANNEL_NAME: b"*"})


def consume(manager, name, on_call):
    queue = mq.Queue(manager, name, CMQC.MQOO_INPUT_SHARED)
    consumer = mq.CBD(CallbackType=CMQC.MQCBT_MESSAGE_CONSUMER)
    consumer.CallbackFunction = lambda **given: on_call(given["cbc"].Reason, given["msg"])
    queue.cb(operation=CMQC.MQOP_REGISTER, cbd=consumer, md=mq.MD(), gmo=mq.GMO())
    manager.ctl(CMQC.MQOP_START, mq.CTLO())
    return queue


def test_a_consumer_carries_on_after_an_inhibit_and_after_a_reconnection_that_lost_its_unit(site):
    manager = connect(options=CMQC.MQCNO_RECONNECT)
    calls = []

    def on_call(reason, body):
        calls.append(reason or bytes(body))
        if reason == 2003:
            manager.backout()

    site.mqsc("ALTER QLOCAL(PAY) GET(DISABLED)")
    _queue = consume(manager, "PAY", on_call)
    eventually(lambda: calls == [2016])
    site.run("put", "PAY", "held")
    site.mqsc("ALTER QLOCAL(PAY) GET(ENABLED)")
    eventually(lambda: calls == [2016, b"held"])
    site.run("fail", "member:MQ01")
    eventually(lambda: calls == [2016, b"held", 2003, b"held"])
    # With no member to reconnect to, it can still be stopped.
    site.run("fail", "power")
    manager.ctl(CMQC.MQOP_STOP, mq.CTLO())


def test_a_reconnection_does_not_wait_for_a_failed_structure(site):
    manager = connect(options=CMQC.MQCNO_RECONNECT)
    pay, quote = mq.Queue(manager, "PAY", BOTH), mq.Queue(manager, "QUOTE", BOTH)
    site.run("fail", "structure:KEPT")
    site.run("fail", "member:MQ01")
    quote.put(b"quote", None, at_once())
    with gives(2373):
        pay.put(b"refused", None, at_once())
    site.run("restart", "structure:KEPT")
    pay.put(b"pay", None, at_once())
    assert (site.bodies("PAY"), site.bodies("QUOTE")) == (["pay"], ["quote"])


def test_a_lasting_command_is_carried_out_once(site):
    site.mqsc(
        "DEFINE QLOCAL(SYSTEM.COMMAND.INPUT) SHARE DEFPSIST(YES)\nDEFINE QALIAS(ORDERS) TARGET(SYSTEM.COMMAND.INPUT)"
    )
    manager = connect("MQ01")
    with contextlib.suppress(mq.MQMIError):
        manager.put1("ORDERS", b"STOP QMGR MODE(FORCE)", mq.MD(Format=CMQC.MQFMT_STRING), at_once())
    eventually(lambda: "INACTIVE" in site.run("mqsc", "--member", "MQ02", script="DISPLAY GROUP"))
    site.run("restart", "member:MQ01")
    assert site.bodies("SYSTEM.COMMAND.INPUT") == []


def test_options_for_groups_are_honoured_for_a_plain_message_and_refused_at_a_grouped_one(site):
    queue = mq.Queue(connect(), "PAY", BOTH)
    grouped = mq.MD(Version=2, MsgFlags=CMQC.MQMF_LAST_MSG_IN_GROUP)
    queue.put(b"plain", None, at_once())
    queue.put(b"grouped", grouped, at_once())
    assert grouped.GroupId != CMQC.MQGI_NONE
    whole = mq.GMO(Options=CMQC.MQGMO_COMPLETE_MSG | CMQC.MQGMO_LOGICAL_ORDER | CMQC.MQGMO_NO_SYNCPOINT)
    assert queue.get(None, mq.MD(), whole) == b"plain"
    with gives(2298):
        queue.get(None, mq.MD(), whole)
    assert site.bodies("PAY") == ["grouped"]
    with gives(2249):
        queue.put(b"", mq.MD(Version=2, MsgFlags=0x800))


def test_another_managers_queue_is_never_taken_for_ones_own(site):
    manager = connect("MQ01")
    with gives(2045):
        mq.Queue(manager, mq.OD(ObjectName="OWN", ObjectQMgrName="FAR"), CMQC.MQOO_SET)
    site.run("put", "PAY", "request", "--reply-to", "OWN", "--member", "MQ03")
    request = mq.MD()
    mq.Queue(connect("MQ02"), "PAY", BOTH).get(None, request)
    assert request.ReplyToQMgr.strip() == b"MQ03"


def test_properties_come_after_a_transmission_header(site):
    site.run("put", "THEIRS", "pay", "--property", "colour=red")
    descriptor = mq.MD()
    data = mq.Queue(connect(), "FAR", BOTH).get(None, descriptor)
    assert (descriptor.Format, data[:4], data[428:432]) == (CMQC.MQFMT_XMIT_Q_HEADER, b"XQH ", b"RFH ")
    assert b"<colour>red</colour>" in data and data.endswith(b"pay")


def test_many_committers_at_once_still_move_long_messages_and_are_backed_out_when_they_die(site):
    program = """
import ibmmq as mq, threading
def work(number):
    manager = mq.QueueManager("QSG1")
    queue = mq.Queue(manager, "PAY", mq.CMQC.MQOO_INPUT_SHARED | mq.CMQC.MQOO_OUTPUT)
    own = lambda: mq.MD(CorrelId=b"%24d" % number)
    for body in [b"x"] * 20 + [b"long" * 300_000]:
        queue.put(body, own())
        manager.commit()
        assert queue.get(len(body), own()) == body
        manager.commit() if body == b"x" else ready.wait()
    queue.get(None, own(), mq.GMO(Options=mq.CMQC.MQGMO_WAIT, WaitInterval=-1))
ready = threading.Barrier(33)
for number in range(32):
    threading.Thread(target=work, args=[number]).start()
ready.wait(60)
print("got", flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        said = process.stdout.readline()
        process.kill()
    assert said == b"got\n"
    eventually(lambda: "CURDEPTH(32)" in site.mqsc("DISPLAY QLOCAL(PAY) CURDEPTH"))
