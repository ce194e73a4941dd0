# snipd finds libexec/, lib/ and policy beside itself.
POLICY_SOURCES := $(wildcard daemon/policy/*.c daemon/wire/*.c)
JAIL_SOURCES := $(addprefix daemon/sandbox/,jail.c privilege.c root.c)
MONITOR_SOURCES := $(wildcard daemon/monitor/*.c daemon/host/*.c) $(POLICY_SOURCES) \
	$(addprefix daemon/sandbox/,draft.c idmap.c privilege.c process.c share.c)
MONITOR_LIBS := -lsystemd -lseccomp -lcap
BUILDER_SOURCES := $(wildcard daemon/builder/*.c daemon/init/*.c) daemon/host/cgroup.c \
	$(addprefix daemon/sandbox/,confine.c parts.c privilege.c process.c root.c)
FRONT_SOURCES := $(wildcard daemon/front/*.c daemon/wire/*.c) daemon/policy/keys.c \
	daemon/policy/spelling.c $(JAIL_SOURCES)

all: $(B)/snipd $(addprefix $(B)/libexec/snipd-,builder front) $(B)/policy

$(B)/snipd: $(call objects,$(MONITOR_SOURCES)) $(BASE)
	$(LINK) -pie $(SANITIZERS) $^ $(MONITOR_LIBS) $(BASE_LIBS) -o $@

# Static where there are archives, as each sandbox starts from a copy of it, which is then small.
# Parts of libnl that it never calls would bring in the name service.
BUILDER_ARCHIVES := $(filter /%,$(call rather_static,cap) $(call rather_static,nl-3))
BUILDER_STATIC := -static-pie \
	$(patsubst %,-Xlinker --defsym=%=abort,getaddrinfo getprotobyname getprotobynumber)
BUILDER_LINKING := $(if $(SANITIZE),-pie,$(if $(word 2,$(BUILDER_ARCHIVES)),$(BUILDER_STATIC),-pie))
$(B)/libexec/snipd-builder: $(call objects,$(BUILDER_SOURCES)) $(BASE)
	@mkdir -p $(@D)
	$(LINK) $(BUILDER_LINKING) $(SANITIZERS) $^ -lcap -lnl-3 -o $@

$(B)/libexec/snipd-front: $(call objects,$(FRONT_SOURCES)) $(BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $(SANITIZERS) $^ -lsystemd -lcap -lmd $(BASE_LIBS) -o $@

$(B)/policy:
	@mkdir -p $(@D)
	ln -sfnr policy $@

# What unit tests link with.
UNIT_OBJECTS := $(call objects,$(POLICY_SOURCES) \
	$(addprefix daemon/front/,request.c values.c compare.c code.c frames.c output.c refusal.c report.c wording.c))
UNIT_LIBS := $(MONITOR_LIBS) -lmd $(BASE_LIBS)
