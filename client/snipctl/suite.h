/* The cases in a folder, for snipctl judge. Each of these dies on failure. */
#pragma once

#include "base/buffer.h"

struct test_case {
	char *name; /* the path beneath the folder, without its ending */
	char *input, *answer;
	char *second_answer; /* if there is both NAME.out and NAME.ans */
};

struct suite {
	struct test_case *cases;
	size_t count;
	bool binary;    /* the files are to be sent as they are */
	bool converted; /* one that was read had been saved on Windows */
};

/* Pairs the files beneath `folder`, in the natural order of their names. There is at least one. */
void suite_find(struct suite *suite, const char *folder);

/* Appends a case as an item of `cases`. Returns the size of its input and answer together. */
size_t suite_encode(struct suite *suite, size_t index, struct buffer *out);

void suite_free(struct suite *suite);
