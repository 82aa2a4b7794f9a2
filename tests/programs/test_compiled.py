"""Programs in C, built against `plexq sdk`."""

from conftest import HERE, compile_c, plexq


def test_bad_arguments_get_their_reason_codes_and_no_byte_beyond_a_version_is_touched(tmp_path):
    valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=no"]
    assert plexq("run", HERE / "site.mqsc", "--", *valgrind, compile_c("checks.c", tmp_path)) == "all checks passed\n"


def test_no_callback_comes_before_the_thread_that_started_it_has_moved_on(tmp_path):
    assert plexq("run", "--", compile_c("resuming.c", tmp_path)) == "2200 callbacks, 0 early\n"
