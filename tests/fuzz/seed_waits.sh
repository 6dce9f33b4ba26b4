#!/bin/sh
# Short recordings of waits, in the pipe format, whose records have no checksums in the way.
"$LOCUS" record -q --off-cpu --argv -F 99 -o - sh -c 'sleep 0.02 | cat; exit' >pipeline || true
"$LOCUS" record -q --latency -F 99 -o - sh -c 'sleep 0.01 & wait' >switches || true
