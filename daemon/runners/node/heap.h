#pragma once

/* Makes node collect garbage before it outgrows a run's memory. Does nothing in bun. */
void heap_restrain(void);
