# Builds against glibc 2.34 with an old and a new set of tools and libraries, and tests each build.
PORTABLE_old := gcc_impl_linux-64=11 libseccomp=2.4 libmicrohttpd=0.9.75
PORTABLE_new := gcc_impl_linux-64=15 libseccomp=2.6 libmicrohttpd=1.0 c-ares=1.34
PORTABLE_TESTS := tests/policy/test_policy_calls.py tests/policy/test_policy_released.py \
	tests/sandbox/test_confinement.py::test_dangerous_calls_fail_and_ordinary_ones_work \
	tests/network/test_network_http.py::test_bodies_pass_whole_in_both_directions \
	tests/network/test_network_http.py::test_connections_that_wait_for_one_name_share_its_lookup
.PHONY: test-portable test-portable-old test-portable-new

test-portable: test-packages runtimes
	$(MAKE) --no-print-directory --jobs 2 --output-sync=recurse test-portable-old test-portable-new

# The rest of the libraries are this machine's. Only those are lent, so that its glibc is not seen.
test-portable-old test-portable-new: LENT = $(abspath build/portable/$*/lent)
test-portable-old test-portable-new: CONDA = $(abspath build/portable/$*/conda)
test-portable-old test-portable-new: MULTIARCH = $(shell gcc -print-multiarch)
test-portable-old test-portable-new: test-portable-%:
	tests/setup/install-conda $(CONDA) sysroot_linux-64=2.34 $(PORTABLE_$*)
	@# This compiler would give a static PIE a library path, on which glibc crashes.
	@sed -i 's/%{!static:-rpath \([^}]*\)}/%{!static:%{!static-pie:-rpath \1}}/' \
		$(CONDA)/lib/gcc/*/*/specs
	@rm -rf $(LENT) && mkdir $(LENT)
	@cat tests/setup/packages/*.build tests/setup/packages/*.test | tr '|' '\n' | \
		grep -e '-dev$$' | grep -vx libc6-dev | $(ONLY_INSTALLED) | xargs dpkg -L | \
		grep -E '\.(h|a|so)$$' | xargs cp --symbolic-link --parents -t $(LENT)
	+$(MAKE) --no-print-directory --silent all test-units B=build/portable/$* WERROR=1 CFLAGS=-O2 \
		CC=$(CONDA)/bin/x86_64-conda-linux-gnu-gcc \
		CPPFLAGS='-isystem $(CONDA)/include \
			$(addprefix -idirafter $(LENT)/usr/include/,. $(MULTIARCH))' \
		LDFLAGS='-L$(CONDA)/lib $(addprefix -L$(LENT),/usr/lib/$(MULTIARCH) /lib/$(MULTIARCH)) \
			-Wl,--allow-shlib-undefined'
	ldd build/portable/$*/snipd | grep -F $(CONDA)/lib/libseccomp.so
	$(subst =$(B) ,=build/portable/$* ,$(PYTEST)) -q $(PORTABLE_TESTS)
