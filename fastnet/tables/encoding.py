class TableEncoding: ...


def is_frame(x):
    return False
