#!/bin/sh
printf '1000 10 first\n1008 20 JS:*second a.js:1\n' >plain
printf '\357\273\2770x1000\t0x10\tf\r\n\nbroken\nffffffffffffff00 ff last' >odd
