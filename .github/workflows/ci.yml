name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  PERFSIEVE_CACHE: /var/cache/perfsieve

jobs:
  # `make lint` gets actionlint with micromamba, which the Rust image lacks.
  workflow:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: docker://rhysd/actionlint:1.7.12

  # Each kernel and each of the guest's tools is built once, and the jobs below restore it.
  kernel:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 60
    strategy:
      matrix:
        profile: [default, debug]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
        with:
          profiles: ${{ matrix.profile }}
      - run: cargo xtask build kernel --profile ${{ matrix.profile }}
      - run: cargo xtask build perf
      - if: matrix.profile == 'default'
        run: |
          cargo xtask build kernel --patches none
          scripts/set-up test
          cargo xtask vm-run --tool test_progs --tool perf-upstream -- true

  suite:
    needs: kernel
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        profile: [default, debug]
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
        with:
          profiles: ${{ matrix.profile }}
      - run: >-
          cargo xtask vm-test --profile ${{ matrix.profile }}
          --shard ${{ matrix.shard }}/2 --junit junit.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.profile }}-${{ matrix.shard }}
          path: |
            junit.xml
            ${{ env.PERFSIEVE_CACHE }}/runs

  checks:
    needs: kernel
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        targets: [lint host-tests series, suite virtme-ng end-to-end, stock, installed]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
        with:
          profiles: ${{ contains(matrix.targets, 'end-to-end') && 'default debug' || 'default' }}
      - run: make ${{ matrix.targets }}
