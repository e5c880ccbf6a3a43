# The steps that the scripts beside this file share. Each sets `name` and then sources it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=$(realpath -m "${PLATFORMS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/detval-platforms}")
tools=$cache/tools/bin
prefix=$cache/$name             # the platform's Python and packages, for any checkout
work=$PWD/build/platforms/$name # what is built from this checkout
mkdir -p "$cache" "$work"

pytest=(-m pytest --quiet --numprocesses logical -m "not clients")
mapfile -t quick_tests < <(grep -o '^tests[^ ]*' platforms/quick-tests.txt)

# once STAMP INPUTS COMMAND...: runs the command unless it has succeeded with the same inputs.
once() {
    local stamp=$cache/$1.done inputs="$2 ${*:3}"
    [ "$(cat "$stamp" 2>/dev/null)" = "$inputs" ] && return
    "${@:3}"
    echo "$inputs" >"$stamp"
}

install_debian_packages() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}

# install_python CONDA_PLATFORM SPEC
install_python() {
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba (https://mamba.readthedocs.io), which fetches each Python." >&2
        exit 1
    fi
    [ -d "$prefix" ] || rm -f "$cache/$name".*.done
    once "$name.python" "" micromamba create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge --platform "$@"
}

# install_test_packages UV_ARGUMENTS...: the arguments say for which Python, and may add limits.
install_test_packages() {
    once "$name.packages" "$(grep -h ^dependencies pyproject.toml; cat tests/requirements*.txt)" \
        uv_install_test_packages "$@"
}

uv_install_test_packages() {
    local install=("$tools/uv" pip install --quiet --compile-bytecode)
    "${install[@]}" "$@" -r pyproject.toml -r tests/requirements.txt
    "${install[@]}" "$@" --no-deps -r tests/requirements-no-deps.txt
}

# cross_build C_COMPILER CXX_COMPILER SUFFIX [BUILD_EXT_OPTIONS...]: setup.py runs in this machine's
# Python. The caller's CPPFLAGS put the other Python's headers first.
cross_build() {
    CC=$1 CXX=$2 LDSHARED="$1 -shared" LDCXXSHARED="$2 -shared" SETUPTOOLS_EXT_SUFFIX=$3 \
        build "$tools/python" "${@:4}"
}

# build PYTHON [BUILD_EXT_OPTIONS...]: compiles the kernels whose sources have changed.
build() {
    local flags="-DNDEBUG -fwrapv" # in place of those that the interpreter was built with
    CFLAGS=$flags CXXFLAGS=$flags \
        "$1" setup.py --quiet build_ext --build-temp "$work/objects" --build-lib "$work/lib" "${@:2}"
}

# enter_copy FOLDER: the checkout's files with the kernels just built.
enter_copy() {
    rm -rf "$1"
    mkdir -p "$1"
    tar --create --exclude={__pycache__,'*.so','*.pyd'} \
        LICENSE ./*.md pyproject.toml benchmarks csrc detval docs examples platforms tests |
        tar --extract --directory "$1"
    cp -R "$work/lib/detval" "$1"
    cd "$1"
}

install_tools() {
    "${PYTHON:-python3}" -m venv "$cache/tools"
    "$tools/pip" install --quiet -r platforms/tools.txt "${build_requires[@]}"
}

mapfile -t build_requires < <(grep '^requires = ' pyproject.toml | grep -oP '"\K[^", ][^"]*(?=")')
[ -d "$tools" ] || rm -f "$cache/tools.done"
once tools "$(cat platforms/tools.txt) ${build_requires[*]}" install_tools
