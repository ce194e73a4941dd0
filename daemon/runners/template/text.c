/*
 * Runs in a template, without privilege. A fork is not given the pages of a file: it must fault
 * each in again, and let go of each when it ends. A copy in huge pages it is handed whole.
 */
#include "runners/template/text.h"

#include <link.h>
#include <string.h>

#include "runners/template/huge.h"

/* The copy takes the original's place only once it is complete, and has become a huge page. */
static void replace(char *block)
{
	char *room = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (room == MAP_FAILED)
		return;
	char *copy = memcpy(room + to_boundary(room), block, HUGE_PAGE);
	if (madvise(copy, HUGE_PAGE, MADV_COLLAPSE) == 0 &&
	    mprotect(copy, HUGE_PAGE, PROT_READ | PROT_EXEC) == 0)
		mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, block);
	munmap(room, 2 * HUGE_PAGE);
}

/* The first object is the program. Its read-only segments come first, and should leave no gap. */
static int replace_in_program(struct dl_phdr_info *program, size_t size UNUSED, void *data UNUSED)
{
	uintptr_t start = 0, end = 0;

	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uintptr_t at = program->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		start = start ?: at;
		if ((segment->p_flags & (PF_R | PF_W)) != PF_R || (end && at > roundup(end, PAGE)))
			break;
		end = at + segment->p_filesz;
	}
	for (start = roundup(start, HUGE_PAGE); start + HUGE_PAGE <= end; start += HUGE_PAGE)
		replace((char *)start); /* NOLINT(performance-no-int-to-ptr) */
	return 1;
}

void text_settle(void)
{
	dl_iterate_phdr(replace_in_program, NULL);
}
