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

static const char *const engines[] = { "sqlite", "duckdb", "postgres" };

static const struct {
	const char *extensions[4], *program;
} compiled[] = {
	{ { "c", "cc", "cpp", "cxx" },
	  "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", 6 * 7); }\n" },
	{ { "go" }, "package main\nimport \"fmt\"\nfunc main() { fmt.Println(6 * 7) }\n" },
	{ { "rs" }, "fn main() { println!(\"{}\", 6 * 7); }\n" },
	{ { "java" },
	  "class Main { public static void main(String[] a) { System.out.println(6 * 7); } }\n" },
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

	for (size_t i = 0; i < COUNT(engines); i++)
		if (json_equals(json_get(language, "name"), engines[i]))
			return true;
	return sample && json_equals(json_get(language, "name"), sample->language);
}

const char *sample_by_extension(struct json language)
{
	for (size_t i = 0; i < COUNT(compiled); i++)
		for (size_t k = 0; k < COUNT(compiled->extensions) && compiled[i].extensions[k];
		     k++)
			if (reply_lists(json_get(language, "extensions"),
					compiled[i].extensions[k]))
				return compiled[i].program;
	return NULL;
}
