#!/bin/sh
# The call-frame sections and the code of a program with many kinds of frames.
set -eu
source=$(dirname "$0")/../programs/chains.c
gcc -O2 -g -pthread -o program "$source"
gcc -O2 -g -pthread -fno-asynchronous-unwind-tables -mstackrealign -o other "$source" ||
	cp program other
objcopy --dump-section .eh_frame=eh_frame --dump-section .text=text program
objcopy --dump-section .debug_frame=debug_frame other || true
rm program other
