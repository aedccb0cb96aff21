name: Bisect

on:
  workflow_dispatch:
    inputs:
      target:
        description: A case, such as case-20117
        required: true
      good:
        description: A TVM on which it passes
        required: true
      bad:
        description: A TVM on which it fails
        required: true

permissions:
  contents: read

jobs:
  bisect:
    runs-on: ubuntu-24.04
    env:
      LAB_HOME: /home/runner/lab
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: python3 -m venv .venv && .venv/bin/pip install --quiet .
      # With the journal and the builds of the last attempt, "Re-run" carries on where it stopped.
      - uses: actions/cache/restore@v4
        with:
          path: |
            ${{ env.LAB_HOME }}/bisects
            ${{ env.LAB_HOME }}/builds
            ${{ env.LAB_HOME }}/locks
          key: bisect-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bisect-${{ github.run_id }}-
      # The step's own limit fails it and leaves time to save. The job's 360 would cancel the rest.
      - name: Bisect
        timeout-minutes: 330
        env:
          TARGET: ${{ inputs.target }}
          GOOD: ${{ inputs.good }}
          BAD: ${{ inputs.bad }}
        run: |
          exec .venv/bin/lab bisect --json --resume "--good=$GOOD" "--bad=$BAD" \
            -- "$TARGET" >answer.json
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: |
            ${{ env.LAB_HOME }}/bisects
            ${{ env.LAB_HOME }}/builds
            ${{ env.LAB_HOME }}/locks
          key: bisect-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the report
        if: always()
        run: |
          report=$(jq -r '.report // empty' answer.json)
          if [ -n "$report" ]; then cat "$report" >>"$GITHUB_STEP_SUMMARY"; fi
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: bisect
          path: ${{ env.LAB_HOME }}/bisects
