# snipd finds libexec/, lib/ and policy beside itself.
POLICY_SOURCES := $(wildcard daemon/policy/*.c)
SANDBOX_SOURCES := $(wildcard daemon/sandbox/*.c)
MONITOR_SOURCES := $(wildcard daemon/monitor/*.c) daemon/wire/front.c $(POLICY_SOURCES) \
	$(filter-out %/jail.c,$(SANDBOX_SOURCES))
MONITOR_LIBS := -lsystemd -lseccomp -lcap -lnl-3
JAIL_SOURCES := $(addprefix daemon/sandbox/,jail.c privilege.c root.c)
FRONT_SOURCES := $(wildcard daemon/front/*.c) daemon/wire/front.c daemon/policy/spelling.c \
	$(JAIL_SOURCES)
INIT_SOURCES := $(wildcard daemon/init/*.c)

all: $(B)/snipd $(B)/libexec/snipd-front $(B)/libexec/snipd-init $(B)/policy

$(B)/snipd: $(call objects,$(MONITOR_SOURCES)) $(BASE)
	$(LINK) -pie $(SANITIZERS) $^ $(MONITOR_LIBS) $(BASE_LIBS) -o $@

$(B)/libexec/snipd-front: $(call objects,$(FRONT_SOURCES)) $(BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $(SANITIZERS) $^ -lsystemd -lcap -lmd $(BASE_LIBS) -o $@

# Static, because a sandbox's root need not hold any library of ours.
$(B)/libexec/snipd-init: $(call bare_objects,$(INIT_SOURCES)) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -static-pie $^ -lcap -o $@

$(B)/policy:
	@mkdir -p $(@D)
	ln -sfnr policy $@

# What unit tests link with.
UNIT_OBJECTS := $(call objects,$(POLICY_SOURCES) daemon/wire/front.c \
	$(addprefix daemon/front/,request.c code.c output.c report.c))
UNIT_LIBS := $(MONITOR_LIBS) -lmd $(BASE_LIBS)
