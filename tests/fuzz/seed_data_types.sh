#!/bin/sh
set -eu
cat > types.c <<'END'
struct node { long key : 7, mark : 1; struct node *next; union { int a; char b[2][3]; }; int tail[]; };
struct node *head;
_Thread_local struct { int hits[4]; } mine;
int visit(struct node *node, int kind)
{
    int seen[4] = {0};
    for (; node; node = node->next)
        switch (node->tail[kind]) {
        case 0: seen[kind]++; break;
        case 1: mine.hits[kind]++; break;
        case 2: head->next->a++; break;
        case 3: node->mark++; break;
        case 4: node->b[kind][1]++; break;
        }
    return seen[1];
}
END
for flags in -O0 -O2 '-O2 -gdwarf-4 -fno-pie -no-pie'; do
    # shellcheck disable=SC2086
    cc -g $flags -nostdlib -Wl,-e,visit,-z,noseparate-code,-z,norelro types.c -o "seed$(echo $flags | tr -d ' ')"
done
rm types.c
