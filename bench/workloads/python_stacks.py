"""Builds and folds trees of records: small objects and buffers, allocated under Python stacks of changing depth."""


def make_record(number):
    return {"name": f"record-{number}", "payload": bytes(600 + number % 400), "scores": [number * 0.5] * 80}


def make_tree(depth, number):
    if depth == 0:
        return make_record(number)
    return [make_tree(depth - 1, number * 3 + branch) for branch in range(3)]


def total_size(tree):
    if isinstance(tree, dict):
        return len(tree["payload"] + tree["name"].encode())
    return sum(total_size(branch) for branch in tree)


print(sum(total_size(make_tree(8, seed)) for seed in range(60)))
