# The tests that need systemd and cgroup v2's controllers, in emulated Debian guests.
GUEST := build/guest
GUEST_RELEASES := bookworm trixie
GUEST_BOOTS := $(GUEST_RELEASES:%=boot-guest-%)
.PHONY: test-guest $(GUEST_BOOTS)

# Each kernel runs the marked tests once. STAGES replaces the share of each.
KERNELS := $(GUEST_RELEASES)
STAGES_bookworm := source unit
STAGES_trixie := shell package
GUEST_DEB = $(if $(filter-out shell,$(or $(STAGES),all)),$(DEB))

test-guest: guest-packages
	$(MAKE) --no-print-directory --keep-going --jobs 2 $(KERNELS:%=boot-guest-%)

$(GUEST_BOOTS): boot-guest-%: all $(GUEST_DEB) $(GUEST)/disk.img
	tests/guest/boot $(GUEST) $* '$(GUEST_DEB)' '$(or $(STAGES),$(STAGES_$*))' $(TESTS)

# The guest has no network, so it comes with every library that the build may link.
# The list keeps its date unless it changes, and so the image is kept too.
$(GUEST)/packages: tests/guest/packages $(wildcard tests/setup/packages/*.build)
	@mkdir -p $(@D)
	@grep -h '^lib' $^ | tr '|' '\n' | $(ONLY_INSTALLED) | sort -u - $< >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(GUEST)/disk.img: $(GUEST)/packages $(addprefix tests/guest/,make-image add-kernel guest.service) \
	tests/debian/bootstrap tests/debian/sources
	tests/guest/make-image $(GUEST) $< $(GUEST_RELEASES)
