permissions: {}

defaults:
  run:
    shell: bash

env:
  # What pip installs: git+https://HOST/PATH@COMMIT, or the path of a wheel in this repository.
  TRACKER: <%= tracker %>
  CONFIG: <%= config %>
