      - uses: actions/checkout@v5
        with:
<% if at_head is defined %>
          # The suite comes from the checkout, and that of GitHub's merge commit may need code that neither side has.
          ref: ${{ github.event.pull_request.head.sha }}
<% endif %>
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: <%= python %>
      - name: Install mlperf-track
        run: |
          : "${TRACKER:?Set TRACKER at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/tracker"
          "$RUNNER_TEMP/tracker/bin/python" -m pip install --quiet -- "$TRACKER"
          echo "$RUNNER_TEMP/tracker/bin" >> "$GITHUB_PATH"
