name: Confirm

on:
  schedule:
    - cron: "41 2 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  confirm:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        case: [case-6432, case-8182, case-9362, case-18004, case-onnx-input-name]
    env:
      CASE: ${{ matrix.case }}
      LAB_CACHE: /home/runner/builds
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Editable, so that the record is written into this checkout.
      - run: pip install --editable .
      - name: Make room for torch and a build tree
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Fetch the report's attachment
        if: matrix.case == 'case-18004'
        run: |
          curl --fail --location --output "$RUNNER_TEMP/model.zip" \
            https://github.com/user-attachments/files/20359271/testcast.zip
          unzip -j "$RUNNER_TEMP/model.zip" '*a1783.onnx' '*inputs.pkl' -d "cases/$CASE"
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.LAB_CACHE }}
          key: builds-${{ matrix.case }}-${{ github.run_id }}
          restore-keys: builds-${{ matrix.case }}-
      # The step's own limit fails it and leaves time to save. The job's 360 would cancel the rest.
      - run: LAB_HOME="$RUNNER_TEMP/lab" exec lab confirm "$CASE"
        timeout-minutes: 320
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ${{ env.LAB_CACHE }}
          key: builds-${{ matrix.case }}-${{ github.run_id }}
      - if: always()
        run: git diff -- cases >"$RUNNER_TEMP/confirmed.patch"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: confirm-${{ matrix.case }}
          path: |
            ${{ runner.temp }}/confirmed.patch
            ${{ runner.temp }}/lab/logs
            ${{ runner.temp }}/lab/builds/*/build.log
