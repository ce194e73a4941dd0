# snipd finds libexec/, lib/ and policy beside itself.
POLICY_SOURCES := $(wildcard daemon/policy/*.c daemon/wire/*.c)
JAIL_SOURCES := $(addprefix daemon/sandbox/,jail.c privilege.c root.c)
MONITOR_SOURCES := $(wildcard daemon/monitor/*.c daemon/host/*.c) $(POLICY_SOURCES) \
	$(addprefix daemon/sandbox/,idmap.c privilege.c process.c share.c)
MONITOR_LIBS := -lsystemd -lseccomp -lcap
BUILDER_SOURCES := $(wildcard daemon/builder/*.c) daemon/host/cgroup.c \
	$(addprefix daemon/sandbox/,confine.c privilege.c process.c root.c)
FRONT_SOURCES := $(wildcard daemon/front/*.c daemon/wire/*.c) daemon/policy/keys.c \
	daemon/policy/spelling.c $(JAIL_SOURCES)
INIT_SOURCES := $(wildcard daemon/init/*.c)

all: $(B)/snipd $(addprefix $(B)/libexec/snipd-,builder front init) $(B)/policy

$(B)/snipd: $(call objects,$(MONITOR_SOURCES)) $(BASE)
	$(LINK) -pie $(SANITIZERS) $^ $(MONITOR_LIBS) $(BASE_LIBS) -o $@

$(B)/libexec/snipd-builder: $(call objects,$(BUILDER_SOURCES)) $(BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $(SANITIZERS) $^ -lcap -lnl-3 -o $@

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
UNIT_OBJECTS := $(call objects,$(POLICY_SOURCES) \
	$(addprefix daemon/front/,request.c code.c frames.c output.c refusal.c report.c wording.c))
UNIT_LIBS := $(MONITOR_LIBS) -lmd $(BASE_LIBS)
