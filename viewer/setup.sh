# Set-up shared by viewer/check and viewer/bench.
source "$(dirname "${BASH_SOURCE[0]}")/../tools/common.sh"

# Installs Node.js unless one is on the PATH, and the locked packages in viewer/node_modules.
need_node_modules() {
  need_node
  local lock=$root/viewer/package-lock.json stamp=$root/viewer/node_modules/installed-lock.json
  ! cmp -s "$lock" "$stamp" || return 0
  say "installing the viewer's development packages in viewer/node_modules/"
  quietly npm ci --prefix "$root/viewer" --ignore-scripts --no-audit --no-fund
  cp "$lock" "$stamp"
}

# Installs Chromium, and builds the command with its viewer unless FXPART names one.
need_browser_and_command() {
  need_node_modules
  [[ -n ${CHROMIUM:-} ]] || command -v chromium >/dev/null || need_packages chromium fonts-dejavu-core
  [[ -z ${FXPART:-} ]] || return 0
  configure "$root/build"
  # The folder may have been set up before Node.js was installed.
  grep -q page_template.d "$root/build/build.ninja" || quietly meson configure "$root/build" -Dviewer=enabled
  build "$root/build" tools/fxpart
}

need_firefox() { [[ -n ${FIREFOX:-} ]] || command -v firefox-esr >/dev/null || command -v firefox >/dev/null || need_packages firefox-esr; }
