#!/bin/sh
# The demo's project. It is there to be changed, and nothing runs it.
set -eu

links() {
  grep -ho 'https\{0,1\}://[^ )>]*' "$@" | sort -u
}

works() {
  curl --silent --fail --head --location "$1" >/dev/null
}

status=0
for link in $(links "$@"); do
  if ! works "$link"; then
    echo "broken: $link"
    status=1
  fi
done
exit "$status"
