#include "runners/sql/duckdb_api.h"

#include <dlfcn.h>

#define DUCK_SYMBOL(returns, name, ...) { "duckdb_" #name, (void **)&duck.name },

struct duck duck;

static const struct {
	const char *name;
	void **address;
} symbols[] = { DUCK_FUNCTIONS(DUCK_SYMBOL) };

const char *duck_load(const char *library)
{
	/* Global, as DuckDB's extensions may look for its symbols. */
	void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);

	for (size_t i = 0; i < COUNT(symbols); i++) {
		*symbols[i].address = handle ? dlsym(handle, symbols[i].name) : NULL;
		if (!*symbols[i].address)
			return dlerror();
	}
	return NULL;
}
