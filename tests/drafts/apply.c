/* apply DIRECTORY: lists and applies the patch on stdin, as the clients do. */
#include "lib/apply.h"

int main(int argc, char **argv)
{
	auto_buffer struct buffer text = { 0 }, why = { 0 };
	auto_patch struct patch patch = { 0 };

	while (buffer_read(&text, STDIN_FILENO, MIB) > 0)
		;
	int r = argc == 2 ? patch_parse(text.data, text.size, &patch, &why) : -EINVAL;

	for (size_t i = 0; r == 0 && i < patch.count; i++)
		printf("%s %s%c", patch.changes[i].change, patch.changes[i].path, '\0');
	if (r == 0)
		r = patch_apply(&patch, argv[1], &why);
	fputs(why.size ? why.data : "", stderr);
	return r < 0;
}
