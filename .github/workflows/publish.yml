name: Publish

on:
  push:
    tags: ["*-v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          # The tags say which core is the oldest that a plugin accepts.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run release "PACKAGE=${GITHUB_REF_NAME%-v*}" "ARGS=--tagged $GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/*/*
          if-no-files-found: error

  # A job of its own, so that no test or dependency runs where the publishing token can be had.
  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: built
      - run: mkdir dist && mv built/*/* dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
