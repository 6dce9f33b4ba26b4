#!/bin/sh
# Counts as a file and as a pipe, a recording whose header is wiped, and compressed copies.
set -eu
"$LOCUS" stat record --quiet -o counts -e task-clock:u,faults:u,duration_time true || true
"$LOCUS" stat record --quiet -o - -I 5 -e cs:u sleep 0.01 >intervals || true
"$LOCUS" record -q -z -e faults:u -c 9 -o - true >compressed || true
"$LOCUS" record -q -e faults:u -c 9 -o wiped true || true
gzip <compressed >copy
dd if=/dev/zero of=wiped bs=200 count=1 conv=notrunc status=none
