# Gates a pull request to your own pipeline: the same answers, and no slower until rows are visible.
# Copy this file to .github/workflows/ in your repository, and change the values under `env`.
name: pipeline gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: pipeline-gate-${{ github.ref }}
  cancel-in-progress: true

env:
  # Where dwellbench is built from: the URL of its git repository, and a commit.
  DWELLBENCH_GIT: ${{ vars.DWELLBENCH_GIT }}
  DWELLBENCH_REV: ${{ vars.DWELLBENCH_REV }}
  # START returns once the pipeline takes rows. STOP ends it and removes its state.
  START: docker compose up --build --wait
  STOP: docker compose down --volumes
  SCENARIO: dwellbench/fleet.toml
  TARGET: dwellbench/target.toml
  # Take a rate well below the pipeline's capacity. With a watermark, leave out --repeat.
  RUN_FLAGS: --rate 2k --repeat 5
  # A shared runner drifts between the two sides, and may be too noisy to tell.
  COMPARE_FLAGS: --threshold 25% --on-inconclusive pass

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # This is the pull request merged into its base, so the first parent is the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/dwellbench
          key: dwellbench-ubuntu-24.04-${{ env.DWELLBENCH_REV }}

      - name: Install dwellbench
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          : "${DWELLBENCH_GIT:?set this variable of the repository}" "${DWELLBENCH_REV:?set it too}"
          sudo apt-get update
          sudo apt-get install --yes libssl-dev zlib1g-dev libcurl4-openssl-dev
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --features kafka \
            --git "$DWELLBENCH_GIT" --rev "$DWELLBENCH_REV" dwellbench

      # Timings count only if they come from one machine, so both sides run in this job.
      - name: Gate
        id: gate
        run: |
          out=$RUNNER_TEMP/gate
          read -ra run_flags <<<"$RUN_FLAGS"
          read -ra compare_flags <<<"$COMPARE_FLAGS"
          # Both sides get the scenario of the pull request, and each has its own target file.
          mkdir -p "$out"
          cp -r "$(dirname "$SCENARIO")" "$RUNNER_TEMP/scenario"
          scenario=$RUNNER_TEMP/scenario/$(basename "$SCENARIO")

          # measure COMMIT FOLDER: returns the exit status of the run.
          measure() {
            local status=0
            git checkout --quiet --force --detach "$1" || return
            bash -c "$START" &&
              dwellbench run "$scenario" --target "$TARGET" "${run_flags[@]}" --out "$out/$2" ||
              status=$?
            bash -c "$STOP" || return
            return "$status"
          }
          base=0 candidate=0
          measure "$GITHUB_SHA^1" base || base=$?
          measure "$GITHUB_SHA" candidate || candidate=$?

          # The pull request that adds this gate, or mends the pipeline, has no sound baseline.
          if ((base != 0)); then
            echo "::warning::The base did not pass, so only answers and limits are judged."
            echo "The base did not pass. The pull request's own run exited with $candidate." \
              >>"$GITHUB_STEP_SUMMARY"
            exit "$candidate"
          fi
          dwellbench compare "$out/base" "$out/candidate" "${compare_flags[@]}" --out "$out" ||
            candidate=$?
          cat "$out/gate.md" >>"$GITHUB_STEP_SUMMARY"
          exit "$candidate"

      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() && steps.gate.outcome != 'skipped' }}
        with:
          name: pipeline-gate
          path: ${{ runner.temp }}/gate
