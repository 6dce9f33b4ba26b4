/* For a library that few commands need, and whose loading would slow the start of them all. */
#pragma once

#include <dlfcn.h>

/* Finds a function in what dlopen gave, with the type that its header declares. */
#define LIBRARY_FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))
