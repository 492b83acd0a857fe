#include <stdbool.h>
int mode(void);
void work(int);
bool is_piped;

int in_a_global(const char *command) {
    int channel;
    is_piped = command[0] == '|';
    if (is_piped) channel = mode();
    work(0);
    return is_piped ? channel : 0;
}
int in_a_flag(void) {
    int channel;
    bool is_open = mode() == 3;
    if (is_open) channel = mode();
    if (mode()) work(1);
    return is_open ? channel : 0;
}
int in_another_flag(void) { // expect: unset
    int channel;
    bool is_open = mode() == 3, is_ready = mode() == 3;
    if (is_open) channel = mode();
    return is_ready ? channel : 0;
}
