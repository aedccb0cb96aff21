name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  cases:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        tvm: [latest, main]
    env:
      LAB_HOME: /home/runner/lab
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Earlier results are how a run knows that a bug was fixed, or came back.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.LAB_HOME }}/results
          key: results-${{ matrix.tvm }}-${{ github.run_id }}
          restore-keys: results-${{ matrix.tvm }}-
      # The step's own limit fails it and leaves time to save. The job's 360 would cancel the rest.
      - uses: ./.github/actions/run
        timeout-minutes: 330
        with:
          tvm: ${{ matrix.tvm }}
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ${{ env.LAB_HOME }}/results
          key: results-${{ matrix.tvm }}-${{ github.run_id }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.tvm }}
          path: |
            lab-junit.xml
            ${{ env.LAB_HOME }}/logs

  # Every test that takes too long for a push, in three parts that each fit in a job.
  slow:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        tests:
          - tests/project
          - tests/environment
          - tests --ignore=tests/project --ignore=tests/environment
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - env:
          TESTS: ${{ matrix.tests }}
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --quiet --constraint requirements-dev.txt --editable '.[dev]'
          read -ra tests <<<"$TESTS"
          .venv/bin/pytest -m slow "${tests[@]}"
