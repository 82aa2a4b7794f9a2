# shellcheck shell=bash
# Installs the public clients, unmodified. Source it after .ci/tools.sh.

from_debian curl curl
from_debian promtool prometheus
from_debian amtool prometheus-alertmanager
from_debian openssl openssl
from_debian chromium chromium
from_pypi pytest==9.* pytest-xdist==3.* pymqrest==1.2.2 stomp.py==9.0.0 playwright==1.*
from_npm @zowe/cli@8.37.1 @zowe/mq-for-zowe-cli@4.0.1
export ZOWE_CLI_HOME=${tools:?}/zowe
[[ -d $ZOWE_CLI_HOME ]] || zowe plugins install "$tools/node_modules/@zowe/mq-for-zowe-cli" >/dev/null
