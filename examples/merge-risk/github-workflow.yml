# Copy to .github/workflows/merge-risk.yml, and fill in the last line.
name: Merge risk

# This trigger runs the workflow of the default branch, so a pull request cannot edit its own
# check. It is safe only while the pull request is never checked out: add no step that does so.
on: pull_request_target

permissions:
  contents: read

jobs:
  merge-risk:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: OWNER/umpire/examples/merge-risk@COMMIT
