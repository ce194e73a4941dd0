# Built from a copy, so that node_modules and dist stay out of the sources.
NPM_PACKAGE := build/packages/snipd-$(VERSION).tgz

packages: $(NPM_PACKAGE)

$(NPM_PACKAGE): $(wildcard client/typescript/src/*.ts client/typescript/*.json) \
		client/typescript/README.md | pack-packages
	rm -rf build/typescript/src build/typescript/dist
	mkdir -p $(@D) && cp -r client/typescript build/
	cd build/typescript && npm install --ignore-scripts --no-audit --no-fund --loglevel error && \
		npm run --silent build && npm pack --silent --pack-destination ../packages
