#pragma once

/* Before each call of a background session. */
void jobs_begin_call(void);
