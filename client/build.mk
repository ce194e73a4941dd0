# $(CLIENT) is what snipctl, its MCP server and snip-http share: link it before $(BASE).
CLIENT_SOURCES := $(wildcard client/lib/*.c)
CLIENT := $(B)/obj/client.a
# What applying a patch needs.
PATCH_LIBS := $(call rather_static,md) -lz

$(CLIENT): $(call objects,$(CLIENT_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

# `make packages` packs the libraries. That needs none of what the daemon is built with.
.PHONY: packages pack-packages
pack-packages:
	@tests/setup/install-packages tests/setup/packages/*.pack
