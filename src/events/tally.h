/* This remains only until trace includes counts.h. */
#pragma once

#include "events/counts.h"
