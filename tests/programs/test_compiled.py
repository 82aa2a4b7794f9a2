"""Programs in C, built against `plexq sdk`."""

import pytest
from conftest import HERE, compile_c, plexq


def test_bad_arguments_get_their_reason_codes_and_no_byte_beyond_a_version_is_touched(tmp_path):
    valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=no"]
    assert plexq("run", HERE / "site.mqsc", "--", *valgrind, compile_c("checks.c", tmp_path)) == "all checks passed\n"


def test_no_callback_comes_before_the_thread_that_started_it_has_moved_on(tmp_path):
    assert plexq("run", "--", compile_c("resuming.c", tmp_path)) == "2200 callbacks, 0 early\n"


@pytest.mark.parametrize(
    ("case", "calls"),
    [
        ("closing", "register start message closed stop(unusable) deregister(unusable)"),
        ("closing-from-outside", "register start message closed stop(unusable) deregister(unusable)"),
        ("registering", "message register returning start message stop deregister"),
        ("registering-again", "register start message message stop deregister"),
        ("giving-up", "event(2009) 2009"),
        ("stopping-at-the-start", "start stop 2528"),
        ("taking-back-a-stop", "message message"),
        ("suspending-a-wait", "start message 2521 2534 message 2521 stop"),
        ("keeping-areas", "register 1 1 2 2 deregister"),
        ("breaking", "register start event(2009) event(2009) stop(2009) 2009 deregister"),
        ("breaking-while-stopped", "event(2009) 2009 2009"),
        ("reconnecting", "message 0"),
    ],
)
def test_callbacks_are_called_in_mqs_order(case, calls, tmp_path):
    assert plexq("run", "--", compile_c("callbacks.c", tmp_path), case).split() == calls.split()


@pytest.mark.parametrize("case", ["calling-while-suspended", "forking"])
def test_other_threads_calls_hang_nothing(case, tmp_path):
    assert plexq("run", "--", compile_c("threads.c", tmp_path), case) == "done\n"
