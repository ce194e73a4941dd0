# The tests that need systemd and cgroup v2's controllers, in an emulated Debian guest.
.PHONY: test-guest boot-guest

GUEST := build/guest
STAGES := shell source unit package
GUEST_DEB := $(if $(filter-out shell,$(STAGES)),$(DEB))

test-guest: guest-packages
	$(MAKE) --no-print-directory boot-guest

boot-guest: all $(GUEST_DEB) $(GUEST)/disk.img
	tests/guest/boot $(GUEST) '$(GUEST_DEB)' '$(STAGES)' $(TESTS)

# The guest has no network, so it comes with every library that the build may link.
# The list keeps its date unless it changes, and so the image is kept too.
$(GUEST)/packages: tests/guest/packages $(wildcard tests/setup/packages/*.build)
	@mkdir -p $(@D)
	@grep -h '^lib' $^ | tr '|' '\n' | $(ONLY_INSTALLED) | sort -u - $< >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(GUEST)/disk.img: $(GUEST)/packages tests/guest/make-image tests/guest/guest.service
	tests/guest/make-image $(GUEST) $<
