# Says in the job's summary what a pull request changes in the kernels. It only reads, so it works for forks too.
name: cudoc diff

on: pull_request

permissions:
  contents: read

jobs:
  diff:
    runs-on: ubuntu-latest
    steps:
      # This checks out the pull request's merge, whose first parent is the branch that it is for.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: @CUDOC@

      # Add --deny-regressions to fail on a new finding or a worse count.
      - name: Compare the kernels
        run: cudoc diff --base HEAD^1 --format markdown -o "$RUNNER_TEMP/diff" >>"$GITHUB_STEP_SUMMARY"

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: kernels-side-by-side
          path: ${{ runner.temp }}/diff
