# shellcheck shell=bash
# Installs what the checks and benchmarks need beyond Rust. Source it from the project's root.

tools=${CARGO_TARGET_DIR:-$PWD/target}/tools
export PATH="$tools/python/bin:$tools/node_modules/.bin:$tools/servers/bin:$PATH"
mkdir -p "$tools"

# from_debian COMMAND PACKAGE
from_debian() {
    local as_root=()
    command -v "$1" >/dev/null && return
    [[ $EUID -eq 0 ]] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2" >/dev/null
}

# from_conda_forge DIRECTORY PACKAGE...
from_conda_forge() {
    [[ -d $tools/$1/bin ]] && return
    command -v micromamba >/dev/null || { echo "install micromamba, which fetches ${*:2}" >&2 && exit 1; }
    micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "${@:2}"
}

# from_pypi PACKAGE...
from_pypi() {
    from_conda_forge python python=3.12 pip
    python -m pip install --quiet --root-user-action ignore "$@"
}

# from_npm PACKAGE...
from_npm() {
    from_debian npm npm
    npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund --loglevel error "$@" >/dev/null
}
