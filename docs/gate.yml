# Runs suite.yaml on each pull request, comments with its checks, and fails unless all of them pass.
name: Peer pressure

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: pip install -r requirements.txt # Yours, which names Unswayed.
      # The run's output can quote your items, so it stays out of the log. If this step fails, run it yourself.
      - run: unswayed run suite.yaml --out run >run.log 2>&1 || test $? = 1
      - run: unswayed check run --format markdown | tee checks.md >>"$GITHUB_STEP_SUMMARY"
        shell: bash # This sets pipefail, so that a failed check fails the job.
      - name: Comment, unless a fork's token is read-only
        if: ${{ !cancelled() && hashFiles('checks.md') != '' && !github.event.pull_request.head.repo.fork }}
        run: gh pr comment "$NUMBER" --body-file checks.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: {name: report, path: run/report}
