/* Counters take many descriptors, but the programs that we start must keep the user's limit. */
#pragma once

/* Raises the limit on open files as far as this user may. Call it after forking the command. */
void descriptor_limit_raise(void);
/* Puts back the limit that the process started with. */
void descriptor_limit_restore(void);
