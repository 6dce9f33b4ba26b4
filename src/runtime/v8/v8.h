/* Reads V8, the JavaScript engine of Node.js. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
