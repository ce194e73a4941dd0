/*
 * Stands in for libjvm.so, and starts the real one with options that fit the run's limits. A JVM
 * cannot see its cgroup here, and announces on stderr any options that it finds in a variable.
 * JDK_ALTERNATE_VM leads java, javac and the other launchers to this. Runs as the run's user.
 */
#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <stdint.h>
#include <sys/param.h>

#include "base/util.h"

/* From the JNI specification, so that building needs no JDK. */
#define JNI_VERSION_1_1 0x10001
#define JNI_ENOMEM (-4)

struct option {
	char *text;
	void *extra;
};

struct arguments {
	int32_t version, count;
	struct option *options;
	uint8_t ignore_unrecognized;
};

/* The start of version 1.1's, from which the launcher takes the size of the main thread's stack. */
struct first_arguments {
	int32_t version;
	char **properties;
	int32_t check_source, native_stack_bytes, java_stack_bytes;
};

typedef int32_t create_function(void **vm, void **env, struct arguments *arguments);
typedef int32_t defaults_function(struct first_arguments *arguments);
typedef int32_t list_function(void **vms, int32_t room, int32_t *count);

create_function JNI_CreateJavaVM;
defaults_function JNI_GetDefaultJavaVMInitArgs;
list_function JNI_GetCreatedJavaVMs;

/* The real library lies beside the launcher's, or up to JDK 11 one folder higher. */
static void *real(const char *name)
{
	static const char *const folders[] = { "server", "../server" };
	char path[PATH_MAX];
	Dl_info launcher;

	if (!dladdr(dlsym(RTLD_DEFAULT, "JLI_Launch"), &launcher))
		errx(126, "this is no launcher of OpenJDK: unset JDK_ALTERNATE_VM");
	int length = (int)(strrchr(launcher.dli_fname, '/') - launcher.dli_fname);
	for (size_t i = 0; i < COUNT(folders); i++) {
		(void)snprintf(path, sizeof(path), "%.*s/%s/libjvm.so", length, launcher.dli_fname,
			       folders[i]);
		void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
		if (library)
			return dlsym(library, name);
	}
	errx(126, "load the JVM: %s", dlerror());
}

static long limit(const char *variable)
{
	return strtol(getenv(variable) ?: "0", NULL, 10);
}

/* Endless recursion should end in StackOverflowError, before the memory does. 1 GiB is Java's most.
 */
static long stack_mb(void)
{
	return MIN(MIN(limit("SNIP_STACK_MB"), limit("SNIP_MEMORY_MB") / 8), 1024);
}

int32_t JNI_CreateJavaVM(void **vm, void **env, struct arguments *arguments)
{
	const struct {
		const char *name, *unit;
		long value;
	} sizes[] = {
		{ "-XX:MaxRAM=", "m", limit("SNIP_MEMORY_MB") },
		{ "-XX:MaxRAMPercentage=", "", limit("SNIP_MEMORY_MB") ? 75 : 0 },
		{ "-XX:ActiveProcessorCount=", "", limit("SNIP_CPUS") },
		{ "-Xss", "m", stack_mb() },
	};
	static char texts[COUNT(sizes)][64];
	struct arguments all = *arguments;

	auto_free struct option *options = calloc(COUNT(sizes) + all.count, sizeof(*options));
	if (!options)
		return JNI_ENOMEM;
	/* Ours come first, so that the caller's win. */
	struct option *next = options;
	for (size_t i = 0; i < COUNT(sizes); i++) {
		(void)snprintf(texts[i], sizeof(texts[i]), "%s%ld%s", sizes[i].name, sizes[i].value,
			       sizes[i].unit);
		if (sizes[i].value > 0)
			next++->text = texts[i];
	}
	memcpy(next, all.options, all.count * sizeof(*options));
	all.count += (int32_t)(next - options);
	all.options = options;
	return ((create_function *)real(__func__))(vm, env, &all);
}

int32_t JNI_GetDefaultJavaVMInitArgs(struct first_arguments *arguments)
{
	bool is_first = arguments->version == JNI_VERSION_1_1;
	int32_t result = ((defaults_function *)real(__func__))(arguments);

	if (is_first && stack_mb() > 0)
		arguments->java_stack_bytes = (int32_t)(stack_mb() << 20);
	return result;
}

int32_t JNI_GetCreatedJavaVMs(void **vms, int32_t room, int32_t *count)
{
	return ((list_function *)real(__func__))(vms, room, count);
}
