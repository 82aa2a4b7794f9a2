"""Programs in C, built against `plexq sdk`."""

from conftest import HERE, compile_c, plexq


def test_bad_arguments_get_their_reason_codes_and_no_byte_beyond_a_version_is_touched(tmp_path):
    valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=no"]
    assert plexq("run", HERE / "site.mqsc", "--", *valgrind, compile_c("checks.c", tmp_path)) == "all checks passed\n"
