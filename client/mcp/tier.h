/* What a tool's tier gives, by the policy in force. */
#pragma once

#include "mcp/tool.h"

/* The ways in which a row is offered. A reader's tier never writes; a writer's always does. */
bool tier_for_reader(struct tool *tool);
bool tier_for_writer(struct tool *tool);
bool tier_for_applier(struct tool *tool);
bool tier_for_recaller(struct tool *tool);

bool tier_is_pure(const struct tool *tool);
bool tier_is_not_pure(const struct tool *tool);
bool tier_has_network(const struct tool *tool);
bool tier_has_workspace(const struct tool *tool);
bool tier_has_draft(const struct tool *tool);
bool tier_has_sessions(const struct tool *tool);
bool tier_has_checkpoints(const struct tool *tool);
bool tier_has_background(const struct tool *tool);

bool tier_runs(const struct tool *tool, struct json language);
bool tier_keeps_sessions(const struct tool *tool, struct json language);

/* The highest that any language has; 0 if none can run. */
uint64_t tier_limit(const struct tool *tool, const char *name);
