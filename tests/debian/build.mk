# The README's two commands, in a fresh minimal root of a Debian release.
.PHONY: test-debian

RELEASE := trixie
ROOTS := build/debian
GOALS := demo test
# What the make in the root is told, if this one was.
PASSED_ON := TESTS SEED ALL JOBS WERROR

test-debian: root-packages
	@tests/debian/try $(if $(KEEP),--keep) '$(RELEASE)' '$(ROOTS)' '$(GOALS)' \
		$(foreach name,$(PASSED_ON),$${$(name):+"$(name)=$$$(name)"})
