#!/bin/sh
# Small files with inlined calls, in each version of DWARF, relocatable, and with a package inside.
set -eu
cat >f.c <<'END'
static inline int inner(int n) { int s = 0; while (n--) s += s * n + 1; return s; }
static inline int middle(int n) { return n & 1 ? inner(n) : inner(n / 3) + 2; }
int outer(int n) { return middle(n) * middle(n + 5); }
END
small='-O2 -shared -nostdlib -fno-asynchronous-unwind-tables -Wl,-N,--build-id=none'
# shellcheck disable=SC2086 # several flags
for version in 2 4 5; do
	gcc $small -gdwarf-$version -o gcc$version f.c 2>/dev/null
	command -v clang >/dev/null || continue
	clang $small -gdwarf-$version -ffunction-sections -o clang$version f.c 2>/dev/null
	[ $version != 2 ] || continue
	command -v llvm-dwp >/dev/null || continue
	clang -O2 -fPIC -gdwarf-$version -gsplit-dwarf -c f.c
	clang $small -o split$version f.o 2>/dev/null
	llvm-dwp -o f.dwp f.dwo
	for name in $(readelf -SW f.dwp | grep -o '\.debug_[a-z_.]*'); do
		objcopy --dump-section "$name=f.section" f.dwp f.copy
		objcopy --add-section "$name=f.section" split$version
	done
done
gcc -O2 -g -c -o relocatable f.c
rm f.*
