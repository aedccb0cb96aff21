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

  # What takes too long for every push: other ways to install lab, and a real environment's faults.
  machine:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          python3 -m venv .venv
          .venv/bin/pip install --quiet --editable '.[dev]'
          .venv/bin/pytest -m slow tests/test_install.py tests/runtime
