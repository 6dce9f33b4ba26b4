/* Writes the text of `report --tasks` and `report --mmaps`, in perf's layout. */
#pragma once

#include "analysis/report/task_tree.h"

void task_tree_text(const struct task_tree *tree, bool with_mappings, struct output *out);
