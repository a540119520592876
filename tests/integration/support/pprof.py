"""Writes pprof profiles with chosen contents."""

from collections import namedtuple

Frame = namedtuple("Frame", "function file line module build_id", defaults=("shop.c", 1, "/srv/shop", ""))
HEAP_TYPES = (("inuse_objects", "count"), ("inuse_space", "bytes"))


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Its fields are numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def profile(*stacks, period=0, types=HEAP_TYPES, comment=None, object_bytes=100):
    """A stack is its bytes, its frames or their names from the innermost, and perhaps a dict of labels."""
    strings, locations, parts = {"": 0}, {}, []

    def string(text):
        return strings.setdefault(text, len(strings))

    def location(frame):
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        if frame not in locations:
            number = locations[frame] = len(locations) + 1
            parts.append(field(3, message(number, 0, 0, 0, string(frame.module), string(frame.build_id))))
            parts.append(field(5, message(number, string(frame.function), 0, string(frame.file))))
            parts.append(field(4, message(number, number, frame.line, message(number, frame.line))))
        return varint(locations[frame])

    for size, *frames in stacks:
        labels = frames.pop() if frames and isinstance(frames[-1], dict) else {}
        sample = message(b"".join(map(location, frames)), varint(size // object_bytes) + varint(size))
        sample += b"".join(field(3, message(string(key), string(value))) for key, value in labels.items())
        parts.append(field(2, sample))
    parts += [field(1, message(string(name), string(unit))) for name, unit in types]
    parts += [field(12, period)] + ([field(13, string(comment))] if comment else [])
    return b"".join(parts + [field(6, text.encode(errors="surrogateescape")) for text in strings])
