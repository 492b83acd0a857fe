// packet.ll is made from this file, in this folder, by:
//   clang-22 -g -O0 -Xclang -disable-O0-optnone -fdebug-compilation-dir=. -fno-discard-value-names -S -emit-llvm packet.c

struct header {
    int kind;
    int length;
    int checksum;
};

static const struct header *last_seen;

static void remember(const struct header *header) { last_seen = header; }

static void trace(const struct header *header) { remember(header); }

static int total(const struct header *header) { return header->length + 4; }

// Sets `length` on one path only, and never sets `checksum`.
int parse(const unsigned char *bytes) {
    struct header header;
    header.kind = bytes[0];
    if (header.kind == 1)
        header.length = bytes[1];
    return header.length ^ header.checksum;
}

// Lends both locals to a callee. One of them is kept, two calls down.
int reply(int length) {
    struct header sized = {1, length, 0};
    struct header traced = {2, length, 0};
    trace(&traced);
    return total(&sized);
}

int sum(const unsigned char *bytes, int count) {
    int result = 0;
    for (int i = 0; i < count; i++) {
        if (bytes[i] == 0)
            break;
        result += bytes[i];
    }
    return result;
}
