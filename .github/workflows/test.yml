name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/cache@v5
        id: data
        with:
          path: .data
          key: data-${{ hashFiles('zoomies/sources.csv') }}
      - run: make datasets
        if: steps.data.outputs.cache-hit != 'true'
      - run: make test
        env:
          ZOOMIES_DATA: ${{ github.workspace }}/.data
