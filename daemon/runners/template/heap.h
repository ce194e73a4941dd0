/* Lays a template's memory out so that it is cheap to fork, and its forks copy little of it. */
#pragma once

/* Call it last: whatever is freed afterwards leaves a hole again. It may achieve nothing. */
void heap_settle(void);
