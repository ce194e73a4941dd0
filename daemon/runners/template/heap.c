/*
 * Runs in a template, without privilege. A fork pays for each page that it is given, and ten times
 * that for each that it writes to. So the holes in the heaps are filled, which puts what a fork
 * allocates side by side; and the heaps go into huge pages, which the kernel hands on whole.
 */
#include "runners/template/heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/prctl.h>

#include "runners/template/huge.h"
#include "runners/template/text.h"

/* With fewer pages in use than this, a huge page would cost more than it saves. */
#define DENSE_PAGES 96
/* Both allocators keep a list for each multiple of SIZE_STEP, up to their own limit. */
#define SIZE_STEP 16
#define MALLOC_LARGEST_LISTED 1032
#define PYTHON_LARGEST_LISTED 512
#define PYTHON_SMALLEST_ARENA (256 * KIB)

/* Python's PyObjectArenaAllocator. */
struct arena_allocator {
	void *context;
	void *(*allocate)(void *context, size_t size);
	void (*free)(void *context, void *arena, size_t size);
};

static struct arena_allocator pythons_own;
static void (*set_arena_allocator)(struct arena_allocator *allocator);
static char *first_arena, *next_arena;
/* Whatever is put here is never freed, and the compiler cannot leave its allocation out. */
static char *volatile ballast;

static size_t past_boundary(const void *address)
{
	return (uintptr_t)address % HUGE_PAGE;
}

static char *map_near(char *address, size_t size, int protection)
{
	char *got = mmap(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return got == MAP_FAILED ? NULL : got;
}

static void *allocate_arena(void *context, size_t size)
{
	if (size < PYTHON_SMALLEST_ARENA)
		return pythons_own.allocate(context, size);
	next_arena += size;
	return map_near(next_arena - size, size, PROT_READ | PROT_WRITE);
}

/* Left alone, Python's arenas would lie between its libraries, each too small for a huge page. */
static __attribute__((constructor)) void gather_arenas(void)
{
	void (*get)(struct arena_allocator *) = dlsym(RTLD_DEFAULT, "PyObject_GetArenaAllocator");
	const size_t room = 1024 * MIB;
	char *gap = get ? map_near(NULL, room, PROT_NONE) : NULL;

	if (!gap)
		return;
	/* Other mappings fill the gap from its top. */
	munmap(gap, room);
	first_arena = next_arena = gap + to_boundary(gap);
	get(&pythons_own);
	set_arena_allocator = must(dlsym(RTLD_DEFAULT, "PyObject_SetArenaAllocator"));
	set_arena_allocator(
		&(struct arena_allocator){ pythons_own.context, allocate_arena, pythons_own.free });
}

/* Blocks come in order only from a pool that has no holes. */
static void fill_pythons_holes(void)
{
	char *(*allocate)(size_t size) = must(dlsym(RTLD_DEFAULT, "PyObject_Malloc"));
	/* Under PYTHONMALLOC they may never come so. */
	size_t budget = (size_t)(next_arena - first_arena), spent = 0;

	for (size_t size = SIZE_STEP; size <= PYTHON_LARGEST_LISTED; size += SIZE_STEP) {
		char *last = NULL;

		for (size_t in_order = 0; in_order < PAGE / 2 && spent < budget; spent += size) {
			char *block = allocate(size);

			in_order = (uintptr_t)block - (uintptr_t)last == size ? in_order + size : 0;
			last = block;
		}
	}
	set_arena_allocator(&pythons_own);
}

static void fill_mallocs_holes(void)
{
	struct mallinfo2 heap = mallinfo2();
	char *top = (char *)sbrk(0) - heap.keepcost;
	/* Another allocator's blocks may all lie beneath that. */
	size_t budget = heap.arena, spent = 0;

	for (size_t size = 16 * KIB + 8; size > SIZE_STEP;
	     size = size > MALLOC_LARGEST_LISTED ? size / 2 + 4 : size - SIZE_STEP)
		while (spent < budget && (ballast = malloc(size)) < top)
			spent += size;
}

static void grow_mallocs_heap(const char *end)
{
	const size_t step = 64 * KIB;

	for (size_t left = HUGE_PAGE; left && (char *)sbrk(0) < end; left -= step)
		ballast = malloc(step);
}

static bool is_dense(char *start, size_t size)
{
	unsigned char present[HUGE_PAGE / PAGE];
	size_t count = 0;

	if (mincore(start, size, present) < 0)
		return false;
	for (size_t i = 0; i < size / PAGE; i++)
		count += present[i] & 1;
	return count >= DENSE_PAGES;
}

/* A huge page must lie within one mapping, which this makes longer if there is room. */
static void widen(char *start, size_t size)
{
	char *got = size ? map_near(start, size, PROT_READ | PROT_WRITE) : NULL;

	if (got && got != start)
		munmap(got, size);
}

static void collapse(char *start, char *end)
{
	for (char *block = start - past_boundary(start); block < end; block += HUGE_PAGE) {
		char *from = MAX(block, start), *to = MIN(block + HUGE_PAGE, end);

		if (!is_dense(from, (size_t)(to - from)))
			continue;
		widen(block, past_boundary(from));
		if (to == sbrk(0))
			grow_mallocs_heap(block + HUGE_PAGE);
		else
			widen(to, to_boundary(to));
		madvise(block, HUGE_PAGE, MADV_COLLAPSE);
	}
}

static void use_huge_pages(void)
{
	/* Ruby turns them off for itself. */
	int were_off = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0);
	auto_free char *line = NULL;

	if (getpagesize() != PAGE || (were_off != 0 && were_off != 1))
		return;
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	FILE *maps = must(fopen("/proc/self/maps", "re"));
	for (size_t size = 0; getline(&line, &size, maps) > 0;) {
		void *start, *end;
		int name = 0;

		if (sscanf(line, "%p-%p rw-p %*s 00:00 0 %n", &start, &end, &name) == 2 && name &&
		    !starts_with(line + name, "[stack]"))
			collapse(start, end);
	}
	(void)fclose(maps);
	text_settle();
	prctl(PR_SET_THP_DISABLE, were_off, 0, 0, 0);
}

void heap_settle(void)
{
	if (set_arena_allocator)
		fill_pythons_holes();
	malloc_trim(0);
	use_huge_pages();
	fill_mallocs_holes();
}
