# Built from a copy, as setuptools leaves its work beside the sources.
WHEEL := build/packages/snipd-$(VERSION)-py3-none-any.whl

packages: $(WHEEL)

$(WHEEL): $(wildcard client/python/snipd/*.py) client/python/pyproject.toml \
		client/python/README.md | pack-packages
	rm -rf build/python && mkdir -p $(@D) && cp -r client/python build/python
	/usr/bin/python3 -m pip wheel --quiet --no-index --no-build-isolation --wheel-dir $(@D) \
		./build/python
