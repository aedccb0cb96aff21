# Keeps an archive of builds of TVM's main. It runs once the variable LAB_ARCHIVE names a place
# on S3. Whoever can write there runs code in the sandbox of everyone who reads it.
name: Archive

on:
  schedule:
    - cron: "43 */6 * * *"
  workflow_dispatch:
    inputs:
      since:
        description: The ref to start from. The default is two weeks ago.

permissions:
  contents: read

concurrency: archive

jobs:
  prebuild:
    if: vars.LAB_ARCHIVE != ''
    runs-on: ubuntu-24.04
    environment: archive
    env:
      LAB_HOME: /home/runner/lab
      LAB_CACHE: ${{ vars.LAB_ARCHIVE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: python3 -m venv .venv && .venv/bin/pip install --quiet . s3fs
      # Each build is stored as it ends, so the next run carries on from where this one is stopped.
      - name: Build what the archive lacks
        timeout-minutes: 340
        env:
          SINCE: ${{ inputs.since }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: exec .venv/bin/lab prebuild -- "${SINCE:-$(date -d '14 days ago' +%F)}..main"
