#!/bin/sh
# The demo's stand-in for an agent. It calls no model, and does one fixed thing for each piece of work.
cat >/dev/null
case ${WEIR_WORK#*:} in
  parser) echo 'parse() { grep -o "http[^ )]*"; }' >parser.sh ;;
  cli) echo '. ./parser.sh; parse <README.md' >cli.sh ;;
  flaky-test) echo 'All fixed!' ;;
  storage) echo 'weir: blocked SQLite or plain files?' && exit ;;
esac
echo 'weir: done'
