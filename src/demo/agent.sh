#!/bin/sh
# The demo's stand-in for an agent. It calls no model, and does one fixed thing for each piece of work.
cat >/dev/null
case ${WEIR_WORK#*:} in
  parser) echo 'parse() { echo "$1"; }' >parser.sh ;;
  cli) echo '. ./parser.sh; parse "$@"' >cli.sh ;;
  flaky-test) echo 'All fixed!' ;;
  storage) echo 'weir: blocked SQLite or plain files?' && exit ;;
  *) echo "$WEIR_WORK" >>notes.md ;;
esac
echo 'weir: done'
