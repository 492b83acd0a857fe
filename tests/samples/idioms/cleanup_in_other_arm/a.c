#include <stdlib.h>
struct writer { int *marks; };
static void reset(struct writer *writer) { free(writer->marks); writer->marks = NULL; }

/* Each document ends with a reset, so there is nothing to overwrite. */
int start_document(struct writer *writer, int count) {
    if (count == 0) { reset(writer); return 1; }
    writer->marks = malloc(count * sizeof(int));
    return writer->marks != NULL;
}
