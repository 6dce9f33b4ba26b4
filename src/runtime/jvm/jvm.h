/* The reader of HotSpot, the virtual machine of OpenJDK. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime jvm_runtime;
