name: Track speed

# It publishes to GitHub Pages, in place of any site there. In Settings → Pages, set the source to "GitHub Actions".
on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

concurrency:
  group: mlperf-track-walk

<% include "settings.yml" %>
  BUDGET: 2h
  RESULTS: <%= results %>
  RESULTS_BRANCH: mlperf-track-results
  MACHINE: github-actions

jobs:
  walk:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: write
    steps:
<% include "prepare.yml" %>
      # A hosted runner has a new host name each time. Under a fixed one, a walk finds its earlier results.
      - name: Name the machine
        if: runner.environment == 'github-hosted'
        run: |
          asv machine --yes --config "$CONFIG" > /dev/null
          machine=$(jq --arg name "$MACHINE" '{version, ($name): (del(.version) | first(.[]) | .machine = $name)}' ~/.asv-machine.json)
          echo "$machine" > ~/.asv-machine.json
      # The token goes only to the two steps that need it, and never to disk.
      - name: Fetch the results
        id: fetch
        env:
          TOKEN: ${{ github.token }}
          GIT_DIR: ${{ runner.temp }}/results.git
          GIT_WORK_TREE: .
        run: |
          mkdir -p "$RESULTS" && cd "$RESULTS"
          git init --quiet --initial-branch "$RESULTS_BRANCH"
          git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          git config credential.helper "!echo username=x-access-token; echo password=\$TOKEN; :"
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          existing=$(git ls-remote --heads origin "refs/heads/$RESULTS_BRANCH")
          if [ -n "$existing" ]; then
            git fetch --quiet --depth 1 origin "refs/heads/$RESULTS_BRANCH"
            git reset --quiet --hard FETCH_HEAD
          fi
      - name: Walk
        timeout-minutes: 270
        run: mlperf-track walk --config "$CONFIG" --budget "$BUDGET" --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the results
        if: always() && steps.fetch.outcome == 'success'
        env:
          TOKEN: ${{ github.token }}
          GIT_DIR: ${{ runner.temp }}/results.git
          GIT_WORK_TREE: .
        run: |
          cd "$RESULTS"
          git add --all
          if ! git diff --cached --quiet; then
            git commit --quiet --message "Add results up to $GITHUB_SHA"
            # Somebody may have pushed to the branch during the walk.
            git push --quiet origin HEAD || { git pull --quiet --rebase origin "$RESULTS_BRANCH" && git push --quiet origin HEAD; }
          fi
<% if issues %>
      - name: List the issues
        run: mlperf-track issues --config "$CONFIG" > "$RUNNER_TEMP/issues.json"
      - uses: actions/upload-artifact@v7
        with:
          name: issues
          path: ${{ runner.temp }}/issues.json
          overwrite: true
<% endif %>
      - uses: actions/upload-pages-artifact@v5
        with:
          path: <%= site %>

  publish:
    needs: walk
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
<% if issues %>

  # This job can write issues, so it checks nothing out and installs nothing. The walk hands it only text.
  issues:
    needs: walk
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: issues
          path: ${{ runner.temp }}/issues
      - name: Open and close issues
        env:
          TOKEN: ${{ github.token }}
        working-directory: ${{ runner.temp }}/issues
        shell: python3 -I {0}
        run: |
<% filter indent(10, first=true) %>
<% include "sync_issues.py" %>
<% endfilter %>
<% endif %>
