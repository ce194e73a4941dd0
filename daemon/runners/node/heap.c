/*
 * V8 sizes its heap from the host's memory, and lets it grow fourfold between collections, so a run
 * would be killed for garbage. A flag slows that growth, but any flag also voids node's cache of
 * its own compiled modules. So it is set at the first full collection, which few snippets reach.
 */
#include "runners/node/heap.h"

#include "base/util.h"

#define GC_FULL 4 /* v8::kGCTypeMarkSweepCompact */

typedef void gc_callback(void *isolate, int type, int flags);

/* V8's C++ functions, by their linker names. They are NULL in a runtime that lacks them. */
#define FROM_V8(name) __asm__(name) __attribute__((weak))
void *current_isolate(void) FROM_V8("_ZN2v87Isolate10GetCurrentEv");
void set_flags(const char *flags) FROM_V8("_ZN2v82V818SetFlagsFromStringEPKc");
void before_gc(void *isolate, gc_callback *callback, int types) FROM_V8(
	"_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_");

static void slow_growth(void *isolate UNUSED, int type UNUSED, int flags UNUSED)
{
	static bool is_set;

	if (!is_set)
		set_flags("--heap-growing-percent=50");
	is_set = true;
}

void heap_restrain(void)
{
	if (current_isolate && set_flags && before_gc)
		before_gc(current_isolate(), slow_growth, GC_FULL);
}
