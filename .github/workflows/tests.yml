name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  cpu:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, cc: gcc, cxx: g++ }
          - { os: ubuntu-24.04, cc: clang, cxx: clang++ }
          - { os: macos-15, cc: clang, cxx: clang++ }
          # MSVC cannot compile our kernels.
          - { os: windows-2025, cc: clang, cxx: clang++ }
    runs-on: ${{ matrix.os }}
    env:
      CC: ${{ matrix.cc }}
      CXX: ${{ matrix.cxx }}
      CMAKE_GENERATOR: Ninja
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: .ci/install
      - run: vevo2 info --check
      # The other tests use POSIX signals, pipes and permissions, or a browser.
      - run: >
          pytest tests/engine tests/stages tests/checkpoint/test_export.py
          tests/runtime/test_devices.py tests/tasks/test_{speech,tasks}.py

  vulkan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  checks:
    strategy:
      fail-fast: false
      matrix:
        script: [sanitize, cross]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: .ci/${{ matrix.script }}

  nix:
    strategy:
      fail-fast: false
      matrix:
        package: [cpu, vulkan]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: cachix/install-nix-action@v31
      - run: nix run .#${{ matrix.package }} -- info --check
