/* The pure tier's Lua: one snippet, JSON in and one value out. Runs confined, behind the wall. */
#include "runners/common/wall.h"
#include "runners/lua/lua_json.h"

#include <lauxlib.h>
#include <lualib.h>

#define CHUNK "snippet"

static struct buffer emitted;

/*
 * Ends the run, so that no pcall can go on from a failure. The message starts with the snippet's
 * current line, unless Lua has put a line there.
 */
static _Noreturn void fail_here(lua_State *lua, const char *prefix, const char *text)
{
	lua_Debug frame;

	if (!*prefix && starts_with(text, CHUNK ":"))
		wall_fail(format("line %s", text + strlen(CHUNK ":")));
	for (int level = 0; lua_getstack(lua, level, &frame); level++)
		if (lua_getinfo(lua, "Sl", &frame) && same(frame.short_src, CHUNK))
			wall_fail(format("line %d: %s%s", frame.currentline, prefix, text));
	wall_fail(format("%s%s", prefix, text));
}

static int encode(lua_State *lua)
{
	const char *max_bytes = getenv("SNIP_MAX_VALUE");

	value_write(lua, &emitted, max_bytes ? strtoull(max_bytes, NULL, 10) : 0);
	return 0;
}

/* The first argument, as a reason to fail. A plain table is JSON, as its address says nothing. */
static const char *describe(lua_State *lua)
{
	size_t size;

	if (lua_istable(lua, 1) && luaL_getmetafield(lua, 1, "__tostring") == LUA_TNIL) {
		buffer_free(&emitted);
		lua_pushcfunction(lua, encode);
		lua_pushvalue(lua, 1);
		return lua_pcall(lua, 1, 0, 0) == LUA_OK ? emitted.data
							 : "a table that is not JSON";
	}
	const char *text = luaL_tolstring(lua, 1, &size);
	return wall_text(text, size);
}

static int on_error(lua_State *lua)
{
	fail_here(lua, "", describe(lua));
}

static int fail(lua_State *lua)
{
	fail_here(lua, "fail: ", lua_isnone(lua, 1) ? "no reason" : describe(lua));
}

static int emit(lua_State *lua)
{
	static bool was_called;

	if (was_called)
		fail_here(lua, "", "emit was called more than once");
	was_called = true;
	if (lua_gettop(lua) == 0)
		fail_here(lua, "emit: ", "no value was given");
	lua_pushcfunction(lua, encode);
	lua_pushvalue(lua, 1);
	if (lua_pcall(lua, 1, 0, 0) != LUA_OK)
		fail_here(lua, "emit: ", luaL_tolstring(lua, -1, NULL));
	return 0;
}

static int array(lua_State *lua)
{
	lua_settop(lua, 1);
	if (lua_isnil(lua, 1))
		lua_newtable(lua);
	luaL_checktype(lua, -1, LUA_TTABLE);
	value_mark_array(lua);
	return 1;
}

/* Lua does not check byte code, so load() takes only text. */
static int load_text(lua_State *lua)
{
	lua_settop(lua, MAX(lua_gettop(lua), 3));
	lua_pushliteral(lua, "t");
	lua_replace(lua, 3);
	lua_pushvalue(lua, lua_upvalueindex(1));
	lua_insert(lua, 1);
	lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
	return lua_gettop(lua);
}

static lua_State *new_interpreter(void)
{
	static const luaL_Reg libraries[] = {
		{ LUA_GNAME, luaopen_base },       { LUA_COLIBNAME, luaopen_coroutine },
		{ LUA_TABLIBNAME, luaopen_table }, { LUA_STRLIBNAME, luaopen_string },
		{ LUA_MATHLIBNAME, luaopen_math }, { LUA_UTF8LIBNAME, luaopen_utf8 },
	};
	static const luaL_Reg globals[] = {
		{ "emit", emit }, { "fail", fail }, { "array", array }, { NULL, NULL }
	};
	lua_State *lua = must(luaL_newstate());

	for (size_t i = 0; i < COUNT(libraries); i++)
		luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
	lua_pushglobaltable(lua);
	luaL_setfuncs(lua, globals, 0);
	lua_getglobal(lua, "load");
	lua_pushcclosure(lua, load_text, 1);
	lua_setglobal(lua, "load");
	value_push_null(lua);
	lua_setglobal(lua, "null");
	lua_pushnil(lua);
	lua_setglobal(lua, "dofile");
	lua_pushnil(lua);
	lua_setglobal(lua, "loadfile");
	lua_settop(lua, 0);
	return lua;
}

static int set_input(lua_State *lua)
{
	const char *text = lua_touserdata(lua, 1);
	struct json input;

	if (json_parse(text, strlen(text), &input, NULL) < 0)
		return luaL_error(lua, "it is not JSON");
	if (json_type(input) != JSON_NULL) {
		value_push(lua, input);
		lua_setglobal(lua, "input");
	}
	return 0;
}

int main(void)
{
	lua_State *lua = new_interpreter();

	/* print() flushes each line. With a buffer given, the C library need not examine stdout. */
	static char output[BUFSIZ];
	(void)setvbuf(stdout, output, _IOFBF, sizeof(output));

	struct job job = wall_enter();
	lua_pushcfunction(lua, set_input);
	lua_pushlightuserdata(lua, (void *)job.input);
	if (lua_pcall(lua, 1, 0, 0) != LUA_OK)
		fail_here(lua, "input: ", lua_tostring(lua, -1));

	const char *source = job.source;
	/* As in a file, a first line that starts with # is skipped. */
	source += *source == '#' ? strcspn(source, "\n") : 0;
	lua_pushcfunction(lua, on_error);
	if (luaL_loadbufferx(lua, source, strlen(source), "=" CHUNK, "t") != LUA_OK ||
	    lua_pcall(lua, 0, 0, 1) != LUA_OK)
		fail_here(lua, "", luaL_tolstring(lua, -1, NULL));
	wall_succeed(emitted.data);
}
