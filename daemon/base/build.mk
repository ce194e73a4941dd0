# What the daemon's programs and the clients share. An archive, so each takes only what it calls.
BASE_SOURCES := $(wildcard daemon/base/*.c)
BASE := $(B)/obj/base.a
BARE_BASE := $(B)/obj/bare/base.a
# The small static parts cost less at start than two more shared libraries.
BASE_LIBS := $(call rather_static,unistring) $(call rather_static,resolv) -lcjson

$(BASE): $(call objects,$(BASE_SOURCES))
$(BARE_BASE): $(call bare_objects,$(BASE_SOURCES))
$(BASE) $(BARE_BASE):
	rm -f $@ && $(AR) rcs $@ $^
