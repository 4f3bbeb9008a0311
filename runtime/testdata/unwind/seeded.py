# Calls getppid 200 times, by paths that its argument seeds. Most lead through C, and some through extension modules.
import _json
import functools
import os
import random
import re
import sys
import threading


class Item:
    def __getattr__(self, depth):
        descend(int(depth))


def generate(depth):
    yield descend(depth)


def threaded(depth):
    thread = threading.Thread(target=descend, args=(depth,))
    thread.start()
    thread.join()


ways = [
    lambda depth: list(map(descend, [depth])),
    lambda depth: sorted([depth], key=descend),
    lambda depth: re.sub("x", lambda _: descend(depth) or "", "x"),
    lambda depth: functools.reduce(lambda _, d: descend(d), [0, depth]),
    lambda depth: getattr(Item(), str(depth)),
    lambda depth: list(generate(depth)),
    lambda depth: eval("descend(depth)"),
    lambda depth: _json.make_encoder(None, lambda _: descend(depth), str, None, ":", ",", False, False, True)(Item, 0),
    threaded,
]


def descend(depth):
    if depth == 0:
        os.getppid()
    else:
        random.choice(ways)(depth - 1)


random.seed(int(sys.argv[1]))
for _ in range(200):
    descend(random.randrange(10))
