/* wall.node: loading it into node raises the wall. */
#include "runners/pure/wall.h"

#include "base/util.h"

void *napi_register_module_v1(void *env, void *exports);

void *napi_register_module_v1(void *env UNUSED, void *exports)
{
	wall_raise();
	return exports;
}
