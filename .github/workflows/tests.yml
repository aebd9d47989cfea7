name: tests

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
  # The public test files are not in the repository. With CI=true their absence would fail the tests that read them.
  CI: "false"

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install the programs that the tests compare with
        if: runner.os == 'Linux'
        run: sudo apt-get update -q && sudo apt-get install -qy --no-install-recommends cdo hdf5-tools netcdf-bin
      - run: python dev.py test

  lint-and-installations:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python dev.py lint
      - run: python dev.py test tests/test_private_api.py  # This also gets the browser.
      - run: .venv/bin/python .ci/check-install
