#include "snipctl/samples.h"

#include "lib/reply.h"

static const struct sample samples[] = {
	{ "shell", "echo $((6 * 7))", NULL, "eval \"$PROBE\"" },
	{ "python", "print(6 * 7)", NULL,
	  "import os; os.execlp('bash', 'bash', '-c', os.environ['PROBE'])" },
	{ "ruby", "puts 6 * 7", NULL, "exec 'bash', '-c', ENV['PROBE']" },
	{ "javascript", "console.log(6 * 7)", "emit({ answer: 6 * 7 })", NULL },
	{ "typescript", "const answer: number = 6 * 7\nconsole.log(answer)", NULL, NULL },
	{ "lua", "print(6 * 7)", "emit({ answer = 6 * 7 })", NULL },
	{ "sql", "select 6 * 7 as answer;", NULL, NULL },
};

/* Shipped too, with the sample of a language that they extend, or of their extension. */
static const char *const others[] = { "sqlite", "duckdb", "postgres", "c",   "cpp", "go",
				      "rust",   "java",   "perl",     "php", "r" };

static const struct {
	const char *extensions[4], *program;
} by_extension[] = {
	{ { "c", "cc", "cpp", "cxx" },
	  "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", 6 * 7); }\n" },
	{ { "go" }, "package main\nimport \"fmt\"\nfunc main() { fmt.Println(6 * 7) }\n" },
	{ { "rs" }, "fn main() { println!(\"{}\", 6 * 7); }\n" },
	{ { "java" },
	  "class Main { public static void main(String[] a) { System.out.println(6 * 7); } }\n" },
	{ { "pl" }, "print 6 * 7, \"\\n\";\n" },
	{ { "php" }, "<?php echo 6 * 7, \"\\n\";\n" },
	{ { "r" }, "print(6 * 7)\n" },
};

const struct sample *sample_for(struct json language)
{
	for (size_t i = 0; i < COUNT(samples); i++)
		if (json_equals(json_get(language, "name"), samples[i].language) ||
		    json_equals(json_get(language, "extends"), samples[i].language))
			return &samples[i];
	return NULL;
}

bool sample_is_shipped(struct json language)
{
	const struct sample *sample = sample_for(language);

	for (size_t i = 0; i < COUNT(others); i++)
		if (json_equals(json_get(language, "name"), others[i]))
			return true;
	return sample && json_equals(json_get(language, "name"), sample->language);
}

const char *sample_by_extension(struct json language)
{
	for (size_t i = 0; i < COUNT(by_extension); i++)
		for (size_t k = 0;
		     k < COUNT(by_extension->extensions) && by_extension[i].extensions[k]; k++)
			if (reply_lists(json_get(language, "extensions"),
					by_extension[i].extensions[k]))
				return by_extension[i].program;
	return NULL;
}
