# Gates a pull request against its base: the same answers, no more instructions, no slower.
name: gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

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

      - name: Install Rust and Valgrind
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
          sudo apt-get update
          sudo apt-get install --yes valgrind

      # One compiler and one folder for both, so that they differ only by the change.
      - name: Build the base and the pull request
        id: build
        run: |
          git checkout --quiet --detach "$GITHUB_SHA^1"
          cargo build --release --locked
          cp target/release/dwellbench "$RUNNER_TEMP/base"
          git checkout --quiet --detach "$GITHUB_SHA"
          cargo build --release --locked

      - name: Answers and instructions
        run: >
          target/release/dwellbench compare "$RUNNER_TEMP/base" target/release/dwellbench
          --instructions --out gate/instructions -- bench --devices 200 --duration 2h

      # A shared runner may be too noisy to tell, and that is not the pull request's fault.
      - name: Timings
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: >
          target/release/dwellbench compare "$RUNNER_TEMP/base" target/release/dwellbench
          --on-inconclusive pass --out gate/timings -- bench --duration 30m

      - name: Show the reports
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: cat gate/*/gate.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        with:
          name: gate
          path: gate
