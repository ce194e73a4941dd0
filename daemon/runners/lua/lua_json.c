#include "runners/lua/lua_json.h"

#include "base/json_write.h"

#include <float.h>
#include <lauxlib.h>
#include <math.h>
#include <unistr.h>

#define ARRAY_MARK "array"

struct writer {
	lua_State *lua;
	struct buffer *out;
	size_t max_bytes;
	const void *open[VALUE_MAX_DEPTH]; /* the tables being written, outermost first */
	size_t depth;
};

void value_push_null(lua_State *lua)
{
	lua_pushlightuserdata(lua, NULL);
}

void value_mark_array(lua_State *lua)
{
	luaL_newmetatable(lua, ARRAY_MARK);
	lua_setmetatable(lua, -2);
}

static void push_string(lua_State *lua, struct json value)
{
	struct buffer text = { 0 };
	int r = json_string(value, &text);

	lua_pushlstring(lua, text.data, text.size);
	buffer_free(&text);
	if (r < 0)
		luaL_error(lua, "a string holds half a surrogate pair, which UTF-8 cannot");
}

/* Lua's own reading keeps an integer that fits 64 bits, and makes a float of the rest. */
static void push_number(lua_State *lua, struct json value)
{
	char *end;

	errno = 0;
	lua_Integer whole = strtoll(value.text, &end, 10);
	if (errno == 0 && end == value.text + value.size && (whole != 0 || *value.text != '-'))
		lua_pushinteger(lua, whole);
	else
		lua_pushnumber(lua, strtod(value.text, NULL));
}

/* NOLINTNEXTLINE(misc-no-recursion): json_parse() has bounded the depth */
void value_push(lua_State *lua, struct json value)
{
	struct json key, item = { 0 };

	luaL_checkstack(lua, 3, NULL);
	switch (json_type(value)) {
	case JSON_NULL:
		value_push_null(lua);
		break;
	case JSON_BOOL:
		lua_pushboolean(lua, json_is_true(value));
		break;
	case JSON_NUMBER:
		push_number(lua, value);
		break;
	case JSON_STRING:
		push_string(lua, value);
		break;
	case JSON_ARRAY:
		lua_newtable(lua);
		value_mark_array(lua);
		for (lua_Integer i = 1; json_next(value, NULL, &item); i++) {
			value_push(lua, item);
			lua_rawseti(lua, -2, i);
		}
		break;
	case JSON_OBJECT:
		lua_newtable(lua);
		while (json_next(value, &key, &item)) {
			push_string(lua, key);
			value_push(lua, item);
			lua_rawset(lua, -3);
		}
		break;
	}
}

static void check_size(const struct writer *writer, size_t more)
{
	if (writer->out->size + more > writer->max_bytes)
		luaL_error(writer->lua, "the value is too large: over %I bytes of JSON",
			   (lua_Integer)writer->max_bytes);
}

static void write_string(const struct writer *writer, const char *text, size_t size)
{
	check_size(writer, size);
	if (u8_check((const uint8_t *)text, size))
		luaL_error(writer->lua, "a string that is not UTF-8 is not JSON");
	json_put_string(writer->out, text, size);
}

/* As few digits as read back the same, and spelled so that it is still a float. */
static void write_float(const struct writer *writer, double number)
{
	char text[32];

	if (!isfinite(number))
		luaL_error(writer->lua, "%s is not JSON", isnan(number) ? "NaN" : "infinity");
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++)
		if (strtod(FORMAT(text, "%.*g", digits, number), NULL) == number)
			break;
	buffer_printf(writer->out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

/* Counts the keys of the table on top, and says whether they are just 1 to that count. */
static bool is_array(lua_State *lua, lua_Integer *count)
{
	lua_Integer highest = 0;

	*count = 0;
	for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), ++*count) {
		lua_Integer key = lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
		highest = MAX(highest, key > 0 ? key : LUA_MAXINTEGER);
	}
	if (*count > 0 || !lua_getmetatable(lua, -1))
		return *count > 0 && highest == *count;
	luaL_getmetatable(lua, ARRAY_MARK);
	bool is_marked = lua_rawequal(lua, -1, -2);
	lua_pop(lua, 2);
	return is_marked;
}

struct name {
	const char *text;
	size_t size;
};

static int compare_names(const void *left, const void *right)
{
	const struct name *a = left, *b = right;
	int order = memcmp(a->text, b->text, MIN(a->size, b->size));

	return order ? order : (a->size > b->size) - (a->size < b->size);
}

/*
 * Pushes the table's keys as sorted names, and above them a copy of it keyed by those names.
 * Lua's own order changes from run to run.
 */
static struct name *push_members(lua_State *lua, size_t count)
{
	int table = lua_gettop(lua), copy = table + 2;
	struct name *names = lua_newuserdatauv(lua, count * sizeof(*names), 0), *name = names;

	lua_createtable(lua, 0, (int)count);
	for (lua_pushnil(lua); lua_next(lua, table); lua_settop(lua, copy + 1), name++) {
		if (!lua_isstring(lua, -2))
			luaL_error(lua, "a key that is a %s is not JSON", luaL_typename(lua, -2));
		lua_pushvalue(lua, -2);
		name->text = lua_tolstring(lua, -1, &name->size);
		lua_pushvalue(lua, -1);
		if (lua_rawget(lua, copy) != LUA_TNIL)
			luaL_error(lua, "the key %s is both a number and a string", name->text);
		lua_copy(lua, -3, -1);
		lua_rawset(lua, copy);
	}
	qsort(names, count, sizeof(*names), compare_names);
	return names;
}

static void write_value(struct writer *writer);

/* NOLINTNEXTLINE(misc-no-recursion): VALUE_MAX_DEPTH bounds it */
static void write_table(struct writer *writer)
{
	lua_State *lua = writer->lua;
	lua_Integer count;

	for (size_t i = 0; i < writer->depth; i++)
		if (writer->open[i] == lua_topointer(lua, -1))
			luaL_error(lua, "the value is cyclic");
	if (writer->depth == VALUE_MAX_DEPTH)
		luaL_error(lua, "the value is too deep: over %d levels", VALUE_MAX_DEPTH);
	writer->open[writer->depth++] = lua_topointer(lua, -1);
	luaL_checkstack(lua, 8, NULL);

	bool array = is_array(lua, &count);
	check_size(writer, count);
	const struct name *names = array ? NULL : push_members(lua, count);
	buffer_puts(writer->out, array ? "[" : "{");
	for (lua_Integer i = 0; i < count; i++) {
		buffer_puts(writer->out, i > 0 ? "," : "");
		if (array) {
			lua_pushinteger(lua, i + 1);
		} else {
			write_string(writer, names[i].text, names[i].size);
			buffer_puts(writer->out, ":");
			lua_pushlstring(lua, names[i].text, names[i].size);
		}
		lua_rawget(lua, -2);
		write_value(writer);
		lua_pop(lua, 1);
	}
	buffer_puts(writer->out, array ? "]" : "}");
	lua_pop(lua, array ? 0 : 2);
	writer->depth--;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void write_value(struct writer *writer)
{
	lua_State *lua = writer->lua;
	size_t size;

	switch (lua_type(lua, -1)) {
	case LUA_TNIL:
	case LUA_TLIGHTUSERDATA:
		buffer_puts(writer->out, "null");
		break;
	case LUA_TBOOLEAN:
		buffer_puts(writer->out, lua_toboolean(lua, -1) ? "true" : "false");
		break;
	case LUA_TNUMBER:
		if (lua_isinteger(lua, -1))
			buffer_printf(writer->out, LUA_INTEGER_FMT, lua_tointeger(lua, -1));
		else
			write_float(writer, lua_tonumber(lua, -1));
		break;
	case LUA_TSTRING: {
		const char *text = lua_tolstring(lua, -1, &size);
		write_string(writer, text, size);
		break;
	}
	case LUA_TTABLE:
		write_table(writer);
		break;
	default:
		luaL_error(lua, "a %s is not JSON", luaL_typename(lua, -1));
	}
	check_size(writer, 0);
}

void value_write(lua_State *lua, struct buffer *out, size_t max_bytes)
{
	struct writer writer = { .lua = lua, .out = out, .max_bytes = max_bytes };

	/* A finalizer could otherwise change a table between counting and reading it. */
	lua_gc(lua, LUA_GCSTOP);
	write_value(&writer);
	lua_gc(lua, LUA_GCRESTART);
}
