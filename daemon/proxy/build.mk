PROXY_SOURCES := $(wildcard daemon/proxy/*.c) daemon/policy/hosts.c $(JAIL_SOURCES)

all: $(B)/libexec/snipd-proxy $(B)/lib/proxy/fetch.js

$(B)/libexec/snipd-proxy: $(call objects,$(PROXY_SOURCES)) $(BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $(SANITIZERS) $^ -lcares -lhttp_parser -lcap $(BASE_LIBS) -o $@

$(B)/lib/proxy/fetch.js: daemon/proxy/fetch.js
	install -D -m 644 $< $@

UNIT_OBJECTS += $(call objects,daemon/proxy/rules.c daemon/proxy/hop.c)
UNIT_LIBS += -lhttp_parser
