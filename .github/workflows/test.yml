name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-latest
    outputs:
      environments: ${{ steps.list.outputs.environments }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - id: list
        name: List the pinned environments, or once a week those with the newest frameworks
        shell: bash
        env:
          SELECT: ${{ github.event_name == 'schedule' && 'map(select(test("^lint$|-") | not) + "-newest")' || '.' }}
        run: |
          environments=$(make --silent list | jq --raw-input . | jq --slurp --compact-output "$SELECT")
          echo "environments=$environments" >> "$GITHUB_OUTPUT"

  test:
    needs: list
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        environment: ${{ fromJSON(needs.list.outputs.environments) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run "test-$ENVIRONMENT"
        env:
          ENVIRONMENT: ${{ matrix.environment }}
