# shellcheck shell=bash
# Installs pinned programs under target/tools. Source it from the root of the repository.

tools=$PWD/target/tools

# set_up NAME INSTALLER PINS: runs INSTALLER FOLDER PINS, unless that has succeeded with the same pins.
set_up() {
  local folder=$tools/$1 installer=$2 pins=$3
  if cmp -s "$pins" "$folder/installed"; then return; fi
  rm -rf "$folder"
  mkdir -p "$folder"
  "$installer" "$folder" "$pins"
  cp "$pins" "$folder/installed"
}

from_npm() {
  cp "$2" "$(dirname "$2")/package.json" "$1"
  npm --prefix "$1" ci --ignore-scripts --no-audit --no-fund
}

from_pypi() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
}
