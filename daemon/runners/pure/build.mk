PURE_SCRIPTS := $(patsubst daemon/runners/%,$(B)/lib/%,$(wildcard daemon/runners/pure/*.js))
PURE_LUA := $(call bare_objects,$(addprefix daemon/runners/pure/,lua.c lua_json.c wall.c))
INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags lua5.4 2>/dev/null))

all: $(PURE_SCRIPTS) $(B)/lib/pure/lua $(B)/lib/pure/wall.node

$(PURE_SCRIPTS): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(B)/lib/pure/lua: $(PURE_LUA) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -pie $^ $(BASE_LIBS) $(shell pkg-config --libs lua5.4) -o $@

$(B)/lib/pure/wall.node: $(call bare_objects,$(addprefix daemon/runners/pure/,addon.c wall.c)) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/node/addon.map $^ $(BASE_LIBS) -o $@
