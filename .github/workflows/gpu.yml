name: GPU

# No pull request may start this: it would run a stranger's code on our own machine.
on:
  schedule:
    - cron: "43 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gpu:
    # Set the repository's variable HAS_GPU_RUNNER to true once such a runner is registered.
    if: vars.HAS_GPU_RUNNER == 'true'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/run
        timeout-minutes: 60
        with:
          targets: |
            case-17963
            case-20106
          require-gpu: true
      - if: ${{ !cancelled() }}
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --quiet --constraint requirements-dev.txt --editable '.[dev]'
          .venv/bin/pytest -m gpu
