/*
 * Carries values between JSON and Lua exactly. Runs behind the wall.
 *
 * Within a table, null is a light userdata, since nil would leave a hole. A table that was an
 * array is marked, so that it stays one when it is empty.
 */
#pragma once

#include "base/json_read.h"

#include <lua.h>

#define VALUE_MAX_DEPTH 50

void value_push_null(lua_State *lua);

/* Marks the table on top of the stack as an array. */
void value_mark_array(lua_State *lua);

/* Both raise a Lua error that names the cause. value_write() takes the top of the stack. */
void value_push(lua_State *lua, struct json value);
void value_write(lua_State *lua, struct buffer *out, size_t max_bytes);
