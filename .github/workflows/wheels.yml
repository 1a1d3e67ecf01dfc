name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os != 'macOS'
      - run: .ci/vulkan-toolchain "$RUNNER_TEMP/vulkan"
        if: runner.os != 'macOS'
      - uses: pypa/cibuildwheel@v3.2.0
        with: { config-file: .github/cibuildwheel.toml }
        env:
          VULKAN_TOOLCHAIN: ${{ runner.temp }}/vulkan
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  old-processor:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/vulkan-toolchain "$RUNNER_TEMP/vulkan"
      - run: CMAKE_PREFIX_PATH="$RUNNER_TEMP/vulkan" .ci/wheel dist
