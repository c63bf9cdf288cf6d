name: umpire merge risk
description: Scores a pull request by the base branch's policy, and writes the job's summary.

inputs:
  threshold:
    description: The risk is high from here up.
    default: "0.5"

outputs:
  result:
    description: low, high or review. The step fails unless it is low.
    value: ${{ steps.check.outputs.result }}

runs:
  using: composite
  steps:
    - name: Build umpire
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        scripts/system-packages build
        meson setup "$RUNNER_TEMP/umpire"
        ninja -C "$RUNNER_TEMP/umpire" umpire

    # Values reach the script as variables: an expression inside it would be run as shell. The
    # summary stays out of the log, where the runner would obey a commit's "##[command]".
    - name: Check
      id: check
      shell: bash
      env:
        BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        THRESHOLD: ${{ inputs.threshold }}
      run: |
        git fetch --quiet --no-tags origin "$HEAD_COMMIT"
        status=0
        UMPIRE="$RUNNER_TEMP/umpire/umpire" python3 "$GITHUB_ACTION_PATH/check.py" \
          "refs/remotes/origin/$BASE_BRANCH" "$HEAD_COMMIT" --threshold "$THRESHOLD" \
          >>"$GITHUB_STEP_SUMMARY" || status=$?
        case $status in
          0) result=low ;;
          3) result=high ;;
          *) result=review ;;
        esac
        echo "result=$result" | tee -a "$GITHUB_OUTPUT"
        exit "$status"
