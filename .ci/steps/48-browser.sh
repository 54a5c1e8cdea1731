#!/usr/bin/env bash
# The pages' scripts are linted and typed, and in Chromium their figures are those of the commands.
source "$(dirname "$0")/../lib.sh"

need_node
(cd integrations/browser && npm install --no-package-lock --no-audit --no-fund --silent)
(
    PATH=$PWD/integrations/browser/node_modules/.bin:$PATH
    cd harness/pages
    biome ci --error-on-warnings
    tsc
    cmp vendor/uPlot.iife.min.js ../../integrations/browser/node_modules/uplot/dist/uPlot.iife.min.js
)

command -v chromium >/dev/null || {
    apt-get update -qq
    apt-get install --yes -qq --no-install-recommends chromium fonts-dejavu-core
}
need_python
need_dwellbench
pytest --quiet -p no:cacheprovider integrations/browser
