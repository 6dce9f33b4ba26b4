#!/bin/sh
# One seed for each form of probe, range and filter.
number=0
while read -r text; do
	number=$((number + 1))
	printf %s "$text" >"$number"
done <<'END'
group:name=find@app.c:4 key label=at->label:string items[1].kind:x $vars
describe%return sum=$retval:s64 +8(%di):b3@0/32 path:ustring@user
shop::Cart::add(char const*, int)+0x10
shop::weigh<std::pair<int, long> >:2
Cart::operator+=%return
app.c;passes=* \"text"
%sdt_shop:sale
"malloc\@GLIBC_2.2.5"
0x1234
find:3+20
src/app.c:10-20
!(probe_*:f?nd | [a-c]*) & *
END
