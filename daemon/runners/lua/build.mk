# Debian's name for Lua 5.4, or else Fedora's.
LUA := $(shell pkg-config --exists lua5.4 2>/dev/null && echo lua5.4 || echo lua)
INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LUA) 2>/dev/null))

all: $(B)/lib/pure/lua $(B)/lib/lua/checker.lua

$(B)/lib/lua/checker.lua: daemon/runners/lua/checker.lua
	install -D -m 644 $< $@

$(B)/lib/pure/lua: $(call bare_objects,$(wildcard daemon/runners/lua/*.c)) $(WALL) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -pie $^ $(BASE_LIBS) $(shell pkg-config --libs $(LUA)) -o $@
