/* Puts the interpreter's own code where its forks need not fault it in. */
#pragma once

/* It may achieve nothing. */
void text_settle(void);
