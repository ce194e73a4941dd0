PROXY_SOURCES := $(wildcard daemon/proxy/*.c) daemon/policy/hosts.c $(JAIL_SOURCES)
HOP_SOURCES := $(addprefix daemon/proxy/,hop.c parser.c rules.c tidy.c)

# llhttp is maintained, but Debian 12 and Ubuntu 22.04 have no library of it.
ifeq ($(shell pkg-config --atleast-version 9 libllhttp 2>/dev/null && echo found),found)
DEFINES += -DWITH_LLHTTP
INCLUDES += $(shell pkg-config --cflags libllhttp)
HOP_LIBS := $(shell pkg-config --libs libllhttp)
else
HOP_LIBS := -lhttp_parser
endif

# The two parsers' structs differ, so whatever includes them is made again when the choice changes.
HOP_CHOICE := $(B)/obj/$(if $(filter -DWITH_LLHTTP,$(DEFINES)),llhttp,http-parser).chosen
$(call objects,$(wildcard daemon/proxy/*.c) tests/unit/network_hop.c): $(HOP_CHOICE)
$(HOP_CHOICE):
	@mkdir -p $(@D) && rm -f $(@D)/*.chosen && touch $@

all: $(B)/libexec/snipd-proxy $(B)/lib/proxy/fetch.js

$(B)/libexec/snipd-proxy: $(call objects,$(PROXY_SOURCES)) $(BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $(SANITIZERS) $^ -lcares $(HOP_LIBS) -lcap $(BASE_LIBS) -o $@

$(B)/lib/proxy/fetch.js: daemon/proxy/fetch.js
	install -D -m 644 $< $@

UNIT_OBJECTS += $(call objects,$(HOP_SOURCES))
UNIT_LIBS += $(HOP_LIBS)
