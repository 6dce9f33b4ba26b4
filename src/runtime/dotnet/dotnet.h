/* Has .NET write its perf map for as long as it is recorded, and unwinds its frames. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime dotnet_runtime;
