#!/bin/sh
# The demo's stand-in for an agent. It calls no model: it prints fixed lines, and makes a fixed change.
# While the file `.weir/live` exists, it takes its time.
cat >/dev/null
id=${WEIR_WORK#*:}

say() {
  echo "$1"
  for _ in $(seq "${2:-30}"); do
    [ -e "$WEIR_WORKSPACE/.weir/live" ] && sleep 0.1
  done
}

say "I am a stand-in, and only pretend to work on $WEIR_WORK." 0
say '→ Read: linkcheck.sh' 0
say 'It finds links with grep and tries each with curl. The change belongs next to that.' 0
say '→ Bash: sh -n linkcheck.sh' 0
for step in links works 'the main loop' 'the usage text' 'the exit status' 'the README'; do
  say "Now $step."
  say "→ Grep: $step"
  say '→ Edit: linkcheck.sh'
  say '→ Bash: sh -n linkcheck.sh'
  say 'That passes.' 50
done

case $id in
  timeout)
    awk '{ sub(/--location/, "--location --max-time \"$timeout\""); print }
      /^set -eu/ { print "\n# A server that never answers must not stall the run.\ntimeout=${LINKCHECK_TIMEOUT:-10}" }' \
      linkcheck.sh >new && mv new linkcheck.sh
    printf '\n## Timeouts\n\nA link is broken if it takes over 10 seconds.\nSet LINKCHECK_TIMEOUT to change that.\n' >>README.md
    note='Links now time out after 10 seconds, or after LINKCHECK_TIMEOUT. The README says so.'
    ;;
  exit-codes)
    printf '# Exit codes\n\n| Code | Meaning |\n|---|---|\n| 0 | Every link works |\n| 1 | A link is broken |\n| 2 | A file cannot be read |\n' >exit-codes.md
    note='Added a table of the three exit codes.'
    ;;
  test-anchors)
    printf '#!/bin/sh\nset -eu\necho "See http://localhost/page#section." >page.md\nsh linkcheck.sh page.md | grep "page#section"\n' >test-anchors.sh
    note='Added a test in which the anchor must be kept.'
    ;;
  *)
    mkdir -p notes && echo "A stand-in was here for $WEIR_WORK, in session $WEIR_SESSION." >>"notes/$id.md"
    note='Left a note in place of real work.'
    ;;
esac
# A stand-in must not stop at an empty change when its work is sent back.
[ -z "$(git status --porcelain)" ] && echo "Session $WEIR_SESSION read the review." >>"reviewed-$id.md"
echo "weir: done $note"
