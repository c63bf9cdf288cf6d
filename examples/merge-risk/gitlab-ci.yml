# Set the CI/CD variables UMPIRE_REPOSITORY (a git URL) and UMPIRE_COMMIT. A merge request can edit
# its own .gitlab-ci.yml, so keep this file in another project, and name it there as the project's
# CI/CD configuration file.
merge-risk:
  image: debian:bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  before_script:
    - apt-get update -qq && apt-get install -qq git python3
    - git clone --quiet "$UMPIRE_REPOSITORY" /opt/umpire
    - git -C /opt/umpire checkout --quiet "$UMPIRE_COMMIT"
    - /opt/umpire/scripts/system-packages build
    - meson setup /opt/umpire/build /opt/umpire && ninja -C /opt/umpire/build umpire
  script:
    - set -o pipefail
    - git fetch --quiet --no-tags origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - rm -rf merge-risk.md # the merge request may have brought its own
    - UMPIRE=/opt/umpire/build/umpire python3 /opt/umpire/examples/merge-risk/check.py
      FETCH_HEAD "$CI_COMMIT_SHA" | tee merge-risk.md
  artifacts:
    when: always
    expose_as: Merge risk
    paths: [merge-risk.md]
