/* The variables that a template has read. */
#pragma once

/* What is read from now on is a run's own affair. */
void reads_finish(void);
