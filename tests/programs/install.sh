# shellcheck shell=bash
# Installs IBM's bindings and their own tests, unmodified, and the compilers. Source it after .ci/tools.sh.

from_debian cc gcc
from_debian valgrind valgrind
from_debian cobc gnucobol3
from_debian go golang-go
from_pypi pytest==9.* pytest-xdist==3.* ibmmq==2.1.2 ddt testfixtures mock setuptools wheel stomp.py==9.0.0
# Its scripts, which would download IBM's client, do not run.
from_npm ibmmq@2.1.9

# The sdist's set-up only looks whether there is a cmqc.h.
if [[ ! -d ${tools:?}/ibmmq-2.1.2 ]]; then
    mkdir -p "$tools/no-sdk/inc" && touch "$tools/no-sdk/inc/cmqc.h"
    MQ_FILE_PATH=$tools/no-sdk python -m pip download --quiet --no-deps --no-binary ibmmq --dest "$tools" ibmmq==2.1.2
    tar -xf "$tools/ibmmq-2.1.2.tar.gz" -C "$tools"
fi
