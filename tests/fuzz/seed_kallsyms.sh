#!/bin/sh
printf 'ffffffff81000%s\n' '000 T _text' '100 t f' '100 W g' '310 T _etext' '400 d v' '500 D _edata' >list
printf 'ffffffffc0100%s\t[brd]\n' '040 t second' '010 t first' '300 d data' >>list
printf '0000000000000000 %s\n' 'A percpu' 'T _text' >zeroed
