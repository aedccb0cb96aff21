name: Run TVM cases
description: Run TVM bug cases in their pinned environments, and report which still reproduce.

inputs:
  targets:
    description: Cases, scripts or folders, one to a line. Empty means every case.
    default: ""
  tvm:
    description: The TVM to run them on. Empty means each case's own.
    default: ""
  fix:
    description: >-
      A patch file, commit, pr/N or checkout. With it, each target must fail before the fix and pass
      after, and no target means the tests that the fix adds or changes.
    default: ""
  repo:
    description: A fork, mirror or clone of TVM.
    default: ""
  runtime:
    description: docker or local.
    default: docker
  shard:
    description: The part to run, as I/N.
    default: ""
  jobs:
    description: Trials to run at once.
    default: "1"
  require-gpu:
    description: Whether a missing GPU fails the step. Otherwise a skipped case counts as success.
    default: "false"
  junit:
    description: Where to write the JUnit file.
    default: lab-junit.xml

outputs:
  results:
    description: The path of the results, as JSON.
    value: ${{ steps.run.outputs.results }}

runs:
  using: composite
  steps:
    - name: Install lab
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/tvm-lab"
        "$RUNNER_TEMP/tvm-lab/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH/../../.."
    - name: Run the cases
      id: run
      shell: bash
      # Inputs reach the shell only as variables, so none can become a command.
      env:
        TARGETS: ${{ inputs.targets }}
        TVM: ${{ inputs.tvm }}
        FIX: ${{ inputs.fix }}
        REPO: ${{ inputs.repo }}
        RUNTIME: ${{ inputs.runtime }}
        SHARD: ${{ inputs.shard }}
        JOBS: ${{ inputs.jobs }}
        REQUIRE_GPU: ${{ inputs.require-gpu }}
        JUNIT: ${{ inputs.junit }}
      run: |
        mapfile -t targets < <(grep . <<<"$TARGETS")
        if [ -n "$FIX" ]; then
          flags=(verify "--fix=$FIX")
        else
          flags=(run --allow-skips "--jobs=$JOBS")
          if [ -n "$SHARD" ]; then flags+=("--shard=$SHARD"); fi
          if [ ${#targets[@]} -eq 0 ]; then flags+=(--all); fi
        fi
        flags+=(--json "--runtime=$RUNTIME" "--junit=$JUNIT")
        if [ -n "$TVM" ]; then flags+=("--tvm=$TVM"); fi
        if [ -n "$REPO" ]; then flags+=("--repo=$REPO"); fi
        if [ "$REQUIRE_GPU" = true ]; then flags+=(--require-gpu); fi
        results=$(mktemp "$RUNNER_TEMP/lab-results.XXXXXX")
        echo "results=$results" >>"$GITHUB_OUTPUT"
        # The runner signals only the step's own process when it cancels.
        exec "$RUNNER_TEMP/tvm-lab/bin/lab" "${flags[@]}" -- "${targets[@]}" >"$results"
