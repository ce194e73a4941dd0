/* Finds where statements end, by the quoting rules that DuckDB has from PostgreSQL. */
#pragma once

/* Like strsep(): cuts off the next statement, without the comments before it. NULL at the end. */
char *split_statement(char **rest);
