# Each folder says how it is built, in its build.mk. Everything made goes under $(B).
VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

# SANITIZE=1 builds a second copy, with AddressSanitizer and UBSan.
ifdef SANITIZE
B := build/sanitize
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
B := build
endif

# WERROR=1 is for lint and CI. A newer compiler's warning must not stop a user's build.
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes \
	$(if $(filter 1,$(WERROR)),-Werror)
# A distribution's own flags may choose another level of fortification.
HARDENING := -fPIC -fstack-protector-strong -fstack-clash-protection \
	$(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
INCLUDES := -Idaemon -Iclient $(shell pkg-config --cflags libnl-3.0 2>/dev/null)
DEFINES := -D_GNU_SOURCE -DSNIP_VERSION='"$(VERSION)"'
COMPILE = $(CC) -std=gnu11 $(DEFINES) $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) \
	-ffunction-sections -fdata-sections -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections

# $(call objects,SOURCES) are sanitized when the build is. $(call bare_objects,SOURCES) never are:
# they serve what is linked statically, or loaded into an interpreter.
objects = $(patsubst %.c,$(B)/obj/%.o,$(1))
bare_objects = $(patsubst %.c,$(B)/obj/bare/%.o,$(1))

# $(call rather_static,NAME) links libNAME in where there is an archive of it, as on Debian.
rather_static = $(or $(filter /%,$(shell $(CC) -print-file-name=lib$(1).a 2>/dev/null)),-l$(1))

.PHONY: all clean
# Sandboxes use these files under ids of their own, whatever the builder's umask was.
all:
	@find $(B)/lib $(B)/libexec $(B)/snip* ! -perm -o=r -exec chmod go+rX {} +

include daemon/base/build.mk
include $(wildcard daemon/build.mk daemon/proxy/build.mk daemon/runners/build.mk \
	daemon/runners/*/build.mk client/build.mk \
	client/*/build.mk systemd/build.mk tests/build.mk tests/*/build.mk)

$(B)/obj/bare/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(B)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZERS) -c $< -o $@

clean:
	rm -rf build

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
