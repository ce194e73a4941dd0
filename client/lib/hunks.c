/* The hunks of a hostile patch, in text and in git's binary form. They fit exactly or not at all.
 */
#include <ctype.h>
#include <zlib.h>

#include "lib/patch.h"

struct span {
	const char *data;
	size_t size;
};

static void skip(struct span *span, size_t size)
{
	span->data += size;
	span->size -= size;
}

static bool skip_word(struct span *span, const char *word)
{
	if (span->size < strlen(word) || memcmp(span->data, word, strlen(word)))
		return false;
	skip(span, strlen(word));
	return true;
}

static bool skip_number(struct span *span, size_t *number)
{
	size_t digits = 0;

	for (*number = 0; span->size && isdigit((unsigned char)*span->data);
	     skip(span, 1), digits++)
		*number = *number * 10 + (size_t)(*span->data - '0');
	return digits > 0 && digits < 12;
}

/* The next line, with its newline. It is empty if there is no whole line. */
static struct span next_line(struct span *span)
{
	const char *end = span->size ? memchr(span->data, '\n', span->size) : NULL;
	struct span line = { span->data, end ? (size_t)(end + 1 - span->data) : 0 };

	if (end)
		skip(span, line.size);
	return line;
}

/* Gives how many lines come before the range, and how many are in it. */
static bool skip_range(struct span *span, size_t *before, size_t *count)
{
	*count = 1;
	if (!skip_number(span, before) || (skip_word(span, ",") && !skip_number(span, count)))
		return false;
	return *count == 0 || (*before)-- > 0;
}

/* The file that text hunks are applied to. Without `new`, they are only checked for their form. */
struct target {
	struct span old;
	size_t line;
	struct buffer *new;
	bool ended; /* a line with no newline has been written */
};

static int apply_line(struct target *file, char sign, struct span line)
{
	bool last = !line.size || line.data[line.size - 1] != '\n';

	if (sign != '+') {
		if (file->old.size < line.size || (last && file->old.size != line.size) ||
		    memcmp(file->old.data, line.data, line.size))
			return -EBADMSG;
		skip(&file->old, line.size);
		file->line++;
	}
	if (sign != '-') {
		if (file->ended)
			return -EBADMSG;
		buffer_add(file->new, line.data, line.size);
		file->ended = last;
	}
	return 0;
}

static int text_hunk(struct span *in, struct target *file)
{
	size_t before, old_count, unused, new_count;

	if (!skip_range(in, &before, &old_count) || !skip_word(in, " +") ||
	    !skip_range(in, &unused, &new_count) || !skip_word(in, " @@") || !next_line(in).size)
		return -EBADMSG;
	while (file->new && file->line != before) {
		struct span rest = file->old, line = next_line(&rest);

		TRY(line.size ? apply_line(file, ' ', line) : -EBADMSG);
	}
	while (old_count || new_count) {
		struct span line = next_line(in);
		char sign = line.size ? *line.data : '?';

		if (!sign || !strchr(" +-", sign) || (sign != '+' && !old_count--) ||
		    (sign != '-' && !new_count--))
			return -EBADMSG;
		skip(&line, 1);
		line.size -= skip_word(in, "\\ No newline at end of file\n");
		if (file->new)
			TRY(apply_line(file, sign, line));
	}
	return 0;
}

static int text_hunks(struct span *in, struct target *file)
{
	if (!skip_word(in, "@@ -"))
		return -EBADMSG;
	do
		TRY(text_hunk(in, file));
	while (skip_word(in, "@@ -"));
	if (!file->new)
		return 0;
	buffer_add(file->new, file->old.data, file->old.size);
	return file->ended && file->old.size ? -EBADMSG : 0;
}

/* A letter for the length, and then base 85 in git's alphabet. */
static int decode_line(struct span line, struct buffer *out)
{
	static const char digits[85] __attribute__((nonstring)) =
		"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{"
		"|}~";
	const char *letter = line.size ? memchr(digits + 10, *line.data, 52) : NULL;
	size_t left = letter ? (size_t)(letter - digits - 9) : 0;

	if (!left || line.size != (left + 3) / 4 * 5 + 2)
		return -EBADMSG;
	for (const char *at = line.data + 1; left; left -= MIN(left, 4)) {
		uint32_t word = 0;

		for (const char *end = at + 5; at < end; at++) {
			const char *digit = memchr(digits, *at, sizeof(digits));

			if (!digit)
				return -EBADMSG;
			word = word * 85 + (uint32_t)(digit - digits);
		}
		word = htobe32(word);
		buffer_add(out, &word, MIN(left, 4));
	}
	return 0;
}

struct block {
	bool delta;
	size_t size; /* once unpacked */
	struct buffer packed;
};

static void block_free(struct block *block)
{
	buffer_free(&block->packed);
}

/* Returns 1, or 0 if no block starts here. */
static int read_block(struct span *in, struct block *block)
{
	block->delta = skip_word(in, "delta ");
	if (!block->delta && !skip_word(in, "literal "))
		return 0;
	if (!skip_number(in, &block->size) || !skip_word(in, "\n"))
		return -EBADMSG;
	while (!skip_word(in, "\n"))
		TRY(decode_line(next_line(in), &block->packed));
	return 1;
}

/* The little-endian number of those of `count` bytes that `present` has a bit for. */
static size_t delta_field(struct span *in, unsigned present, unsigned count)
{
	size_t number = 0;

	for (unsigned i = 0; i < count && in->size; i++)
		if (present & 1U << i) {
			number |= (size_t)(unsigned char)*in->data << 8 * i;
			skip(in, 1);
		}
	return number;
}

/* The result's id is checked afterwards, so this need only stay within bounds. */
static int apply_delta(struct span in, struct span old, struct buffer *new, size_t *room)
{
	/* It opens with the two files' sizes. */
	for (int sizes = 0; sizes < 2;)
		sizes += !(delta_field(&in, 1, 1) & 0x80);
	while (in.size) {
		unsigned code = (unsigned)delta_field(&in, 1, 1);
		struct span piece = { in.data, code };

		if (code & 0x80) {
			size_t offset = delta_field(&in, code, 4);

			piece.size = delta_field(&in, code >> 4, 3) ?: 0x10000;
			if (offset > old.size || piece.size > old.size - offset)
				return -EBADMSG;
			piece.data = old.data + offset;
		} else if (code > in.size) {
			return -EBADMSG;
		} else {
			skip(&in, code);
		}
		if (piece.size > *room)
			return -EFBIG;
		*room -= piece.size;
		buffer_add(new, piece.data, piece.size);
	}
	return 0;
}

static int apply_binary(struct span in, struct span old, struct buffer *new, size_t *room)
{
	__attribute__((cleanup(block_free))) struct block block = { 0 };
	auto_buffer struct buffer delta = { 0 };

	TRY(read_block(&in, &block));
	if (block.size > *room)
		return -EFBIG;
	*room -= block.size;

	struct buffer *out = block.delta ? &delta : new;
	uLongf size = block.size;

	if (uncompress((Bytef *)buffer_room(out, size), &size, (const Bytef *)block.packed.data,
		       block.packed.size) != Z_OK ||
	    size != block.size)
		return -EBADMSG;
	buffer_commit(out, size);
	return block.delta ? apply_delta((struct span){ delta.data, delta.size }, old, new, room)
			   : 0;
}

int hunks_measure(struct patch_part *part)
{
	__attribute__((cleanup(block_free))) struct block block = { 0 };
	struct span in = { part->hunks, (size_t)(part->end - part->hunks) };

	if (!part->binary)
		TRY(text_hunks(&in, &(struct target){ 0 }));
	else if (read_block(&in, &block) <= 0 || read_block(&in, &block) < 0) /* and the way back */
		return -EBADMSG;
	part->end = in.data;
	return 0;
}

int hunks_apply(const struct patch_part *part, const struct buffer *old, struct buffer *new,
		size_t *room)
{
	struct span in = { part->hunks, (size_t)(part->end - part->hunks) };
	struct target file = { .old = { old->size ? old->data : "", old->size }, .new = new };

	if (part->binary)
		return apply_binary(in, file.old, new, room);
	if (part->hunks)
		return text_hunks(&in, &file);
	if (part->new.path)
		buffer_add(new, old->data, old->size);
	return 0;
}
