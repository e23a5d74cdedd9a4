name: Compare speed

# Never change this to pull_request_target: that would give a fork's code this repository's rights.
on: pull_request

concurrency:
  group: mlperf-track-compare-${{ github.event.pull_request.number }}
  cancel-in-progress: true

<% include "settings.yml" %>
  BUDGET: 30m
  # The verdicts that fail a pull request. To make this a gate, set it to: slower,failed
  FAIL_ON: ""

jobs:
  # This job runs the pull request's code, so it can only read.
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
<% set at_head = true %>
<% include "prepare.yml" %>
      - name: Compare with the merge base
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          if [ ! -e "$CONFIG" ]; then
            echo "Nothing was measured: this branch has no \`$CONFIG\`. Merge its base into it, or rebase it." \
              | tee "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
            if [ -n "$FAIL_ON" ]; then exit 1; else exit 0; fi
          fi
          mlperf-track compare "$BASE...$HEAD" --config "$CONFIG"<%= " --repo ." if by_url else "" %> --budget "$BUDGET" --format markdown \
            ${FAIL_ON:+--fail-on "$FAIL_ON"} | tee "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: ${{ runner.temp }}/report.md
          overwrite: true

  # This job can write, so it checks nothing out. A fork's token can't comment: its report is the job summary above.
  comment:
    needs: compare
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: report
      - name: Post or update the comment
        env:
          TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARK: <!-- mlperf-track -->
        run: |
          api() {
            curl --silent --show-error --fail --header "Authorization: Bearer $TOKEN" "${@:2}" \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$1"
          }
          # The last push's verdicts must not stand for this one.
          if [ ! -s report.md ]; then
            echo "The comparison failed: see [its log]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)." > report.md
          fi
          jq --null-input --rawfile report report.md '{body: (env.MARK + "\n" + $report)[:65536]}' > body.json
          for ((page = 1; ; page++)); do
            api "$NUMBER/comments?per_page=100&page=$page" > page.json
            id=$(jq 'map(select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))))[0].id // empty' page.json)
            if [ -n "$id" ] || [ "$(jq length page.json)" -lt 100 ]; then break; fi
          done
          if [ -n "$id" ]; then
            api "comments/$id" --request PATCH --data @body.json > /dev/null
          else
            api "$NUMBER/comments" --data @body.json > /dev/null
          fi
