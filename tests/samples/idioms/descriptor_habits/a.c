#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int moved_up(const char *name) {
    int fd = open(name, O_RDONLY);
    if (fd < 0) return -1;
    int high = fcntl(fd, F_DUPFD, 10);
    if (high >= 0 || errno != EBADF) close(fd);
    return high;
}
void input_replaced(void) {
    close(0);
    open("/dev/null", O_RDONLY);
}
void output_replaced(int fd) {
    close(1);
    dup(fd);
}
void null_freed_first(const char *name) { // expect: resource-leak
    free(NULL);
    open(name, O_RDONLY);
}
void written_after_close(const char *name) { // expect: use-after-free
    int fd = open(name, O_WRONLY);
    if (fd < 0) return;
    close(fd);
    write(fd, "x", 1);
}
