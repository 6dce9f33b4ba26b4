#!/bin/sh
# One seed for each form of event.
number=0
while read -r text; do
	number=$((number + 1))
	printf %s "$text" >"$number"
done <<'END'
cycles:ppu,L1-dcache-load-misses,r1a8:GH
pair{cpu-clock/period=1000,name='a,b'/k,faults/freq=9,no-inherit/}:SWD
msr/tsc/,msr/event=0x1,config1=2/u,tsc:k,uprobe/retprobe,ref_ctr_offset=3/
cs/call-graph=dwarf,stack-size=512,max-stack=7,branch_type=any_call,time=1/
mem:0x1000/8:rw:u,mem:4096:x/name=b/
sched:sched_*/max-stack=3/,*:ts?:u
probe:./app:find:4,probe:/bin/app:f(int,int)/max-stack=7/
dwarf,8192
any_call,u
0-3,8
7f00-9f00 r-xs 00026000 fe:1a 1488     /a b/c\012d (deleted)
END
