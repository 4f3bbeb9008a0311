import os


def leaf(n):
    return n


def walk():
    for i in range(300):
        leaf(i)


def fail():
    raise ValueError


if "GATE" in os.environ:
    os.write(2, b"ready\n")
    os.read(0, 1)
walk()
walk()
try:
    fail()
except ValueError:
    pass
