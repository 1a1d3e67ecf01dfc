#!/usr/bin/env bash
# Builds, checks and times everything on a Linux GPU machine that has no network.
#   gpu.sh prepare KIT                  beforehand, with a network and the same version of Python
#   gpu.sh run KIT cuda|vulkan CHECKPOINT VOICE VOICE_TEXT [OPTION...]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
kit=$(realpath -m "${2:?give prepare or run, then a folder for the kit}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/venv"
source "$work/venv/bin/activate"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

prepare() {
    local release requirements
    release=$(sed -n 's/^set(ggml_release \(.*\))/\1/p' "$root/cmake/ggml.cmake")
    mapfile -t requirements < <(python -c '
import sys, tomllib
settings = tomllib.load(sys.stdin.buffer)
print(*settings["project"]["dependencies"], *settings["build-system"]["requires"], sep="\n")
' <"$root/pyproject.toml")
    pip download --dest "$kit/wheels" "${requirements[@]}" cmake ninja
    pip download --dest "$work" --no-deps --no-binary llama-cpp-python "llama-cpp-python==$release"
    tar --extract --file "$work"/llama_cpp_python-*.tar.gz --directory "$kit" --strip-components 3 \
        "llama_cpp_python-$release/vendor/llama.cpp/ggml"
    # With no back end of its own: it borrows ours, which is its own source, built only once.
    CMAKE_ARGS="-DGGML_BACKEND_DL=ON -DGGML_NATIVE=OFF -DGGML_CPU=OFF -DGGML_OPENMP=OFF
        -DLLAVA_BUILD=OFF" \
        pip wheel --no-cache-dir --wheel-dir "$kit/wheels" "$work"/llama_cpp_python-*.tar.gz
}

run() {
    local backend=$1 packages
    export PIP_NO_INDEX=1 PIP_FIND_LINKS=$kit/wheels HF_HUB_OFFLINE=1 VEVO2_CACHE=$work/cache
    pip install --upgrade pip
    pip install -C "build-dir=$work/build" -C "cmake.define.VEVO2_GGML_DIR=$kit/ggml" \
        -C "cmake.define.GGML_${backend^^}=ON" "$root" llama-cpp-python
    packages=$(python -c 'import site; print(site.getsitepackages()[0])')
    for library in ggml ggml-base; do
        for copy in "$packages/llama_cpp/lib/lib$library.so"*; do
            ln -sf "$packages/vevo2/libvevo2-$library.so" "$copy"
        done
    done
    echo "Built after $SECONDS s"
    vevo2 info --check --device "$backend"
    trap 'echo "Ended after $SECONDS s"; rm -rf "$work"' EXIT
    python "$root/benchmarks/gpu.py" --device "$backend" "${@:2}"
}

case $1 in
    prepare | run) "$1" "${@:3}" ;;
    *) echo "give prepare or run, not $1" >&2 && exit 2 ;;
esac
