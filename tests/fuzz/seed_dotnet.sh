#!/bin/sh
printf 'DOTNET_IPC_V1\0\030\0\377\0\0\0\0\0\0\0' >reply
printf '\135\303\0\0\0\0\0\0\001\0\020\0\0\0\0\0' >frame
