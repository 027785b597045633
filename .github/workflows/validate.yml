# Checks submissions with the code and the key of the base branch. Nothing from the pull request is run.
name: Validate submissions

on:
  pull_request:
    paths: [leaderboard/published/**]

permissions:
  contents: read

jobs:
  validate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with: {ref: "${{ github.event.pull_request.base.sha }}", path: base, persist-credentials: false}
      - uses: actions/checkout@v6
        with: {path: proposed, fetch-depth: 2, persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: make -C base install
      - name: Validate each new folder
        working-directory: proposed
        run: ../base/scripts/check_submissions.sh ../base/.venv/bin/unswayed HEAD^1
