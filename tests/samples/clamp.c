int clamp(int value, int limit) {
    int result = value;
    if (value > limit)
        result = limit * 2;
    return result;
}
