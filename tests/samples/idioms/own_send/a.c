/* The program's `send` keeps its message, unlike the C library's. */
#include <stdlib.h>
void send(void *message);
void posts(void) { send(malloc(8)); }
