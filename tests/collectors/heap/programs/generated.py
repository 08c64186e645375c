"""Makes functions that differ only in their name or their line. Each is freed before the next is made."""


def run(name, line, size):
    names = {}
    exec(compile("\n" * (line - 1) + f"def {name}(): return bytearray({size})", "made.py", "exec"), names)
    for _ in range(40):
        names[name]()
    names.clear()


for number in range(10, 30):
    run(f"named{number}", 1, number * 10_000)
for number in range(10, 30):
    run("moved", number, number * 10_000)
