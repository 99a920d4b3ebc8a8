name: CI

on:
  push:
    branches: [main]
    tags: ["*-v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        sessions:
          - lint workflow types cpp workspace tutorial
          - ${{ github.event_name == 'pull_request' && 'affected -- origin/main test' || 'test' }}
          - baseline sanitize clang
          - arm
          - oldest
          - newest
          - ascend
          - cuda launch
          - compat user
          - models driving_sdk
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.sessions == 'arm'
        run: sudo apt-get update && sudo apt-get install -y g++-aarch64-linux-gnu qemu-user
      - uses: mamba-org/setup-micromamba@v2
      - if: matrix.sessions == 'compat user' || matrix.sessions == 'models driving_sdk'
        working-directory: ${{ runner.temp }}
        run: |
          sudo apt-get update && sudo apt-get install -y libgl1 libusb-1.0-0 xvfb xdotool
          # Whole histories, as DrivingSDK's patches are for older revisions.
          git clone --no-checkout https://github.com/open-mmlab/OpenPCDet
          git -C OpenPCDet checkout 8caccce
          git clone --no-checkout https://github.com/open-mmlab/mmdetection3d
          git -C mmdetection3d checkout fe25f7a51
          git clone --filter=blob:none --no-checkout https://github.com/Ascend/DrivingSDK
          git -C DrivingSDK checkout e667017e
          echo "DRIVING_OPS_DRIVINGSDK=$PWD/DrivingSDK" >> "$GITHUB_ENV"
          echo "DRIVING_OPS_OPENPCDET=$PWD/OpenPCDet" >> "$GITHUB_ENV"
          echo "DRIVING_OPS_MMDET3D=$PWD/mmdetection3d" >> "$GITHUB_ENV"
      - run: ci/nox -s ${{ matrix.sessions }}

  release:
    if: github.ref_type == 'tag'
    needs: check
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ci/nox -s "release(${GITHUB_REF_NAME%-v*})"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ github.ref_name }}-${{ matrix.runner }}
          path: dist/*/*
