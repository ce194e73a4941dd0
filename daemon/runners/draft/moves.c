/* Pairs the deleted and the added files that have the same content and mode. */
#include "runners/draft/draft.h"

struct list {
	struct file **files;
	size_t count;
};

/* The side that has an added or a deleted file. */
static const struct version *present(const void *item)
{
	const struct file *file = *(struct file *const *)item;

	return file->host.mode ? &file->host : &file->draft;
}

static int compare_sizes(const void *a, const void *b)
{
	off_t first = present(a)->st.st_size, second = present(b)->st.st_size;

	return (first > second) - (first < second);
}

static int compare_contents(const void *a, const void *b)
{
	int order = compare_sizes(a, b);

	if (order == 0)
		order = (int)(present(a)->mode - present(b)->mode);
	return order ? order : strcmp(present(a)->id.hex, present(b)->id.hex);
}

static int compare_fully(const void *a, const void *b)
{
	int order = compare_contents(a, b);

	return order ? order
		     : strcmp((*(struct file *const *)a)->path, (*(struct file *const *)b)->path);
}

static struct list only_on(struct scan *scan, enum side side)
{
	struct list list = { must(calloc(scan->count + 1, sizeof(struct file *))), 0 };

	FOR_EACH_FILE(file, scan)
		if (file->verdict == OFFERED && !(side == HOST ? file->draft : file->host).mode &&
		    present(&file)->st.st_size)
			list.files[list.count++] = file;
	qsort(list.files, list.count, sizeof(struct file *), compare_sizes);
	return list;
}

/* Reads the files for which `others` has one of the same size. */
static void read_likely(struct list list, enum side side, struct list others)
{
	for (struct file **file = list.files; file < list.files + list.count; file++)
		if (bsearch(file, others.files, others.count, sizeof(struct file *), compare_sizes))
			version_read(*file, side, NULL);
	qsort(list.files, list.count, sizeof(struct file *), compare_fully);
}

void moves_find(struct scan *scan)
{
	struct list deleted = only_on(scan, HOST), added = only_on(scan, DRAFT);

	read_likely(deleted, HOST, added);
	read_likely(added, DRAFT, deleted);
	for (size_t from = 0, to = 0; from < deleted.count && to < added.count;) {
		int order = compare_contents(&deleted.files[from], &added.files[to]);

		if (order == 0) {
			deleted.files[from]->twin = added.files[to];
			added.files[to]->twin = deleted.files[from];
		}
		from += order <= 0;
		to += order >= 0;
	}
	free(deleted.files);
	free(added.files);
}
