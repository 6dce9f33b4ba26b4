#!/bin/sh
set -eu
cat >source.c <<'C'
int puts(const char *);
static int g(void) { return puts("linux-vdso.so.1"); }
static void *choose(void) { return g; }
static int h(void) __attribute__((ifunc("choose")));
int f(void) { return h() + g(); }
__asm__(".text\nlabel: nop");
C
small='-shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-soname,linux-vdso.so.1'
# shellcheck disable=SC2086
{
	gcc $small -g -gz source.c -o plain
	gcc $small -m32 -fcf-protection source.c -o i386 || :
	gcc $small -s -Wl,--no-eh-frame-hdr source.c -o stripped
}
gcc -c source.c -o relocatable
xz -0 <relocatable >module.xz
objcopy --add-section .gnu_debugdata=module.xz stripped mini
objcopy --only-keep-debug plain debug
head -c 2000 stripped >no-sections
rm source.c
