"""What a failing disk does to a stopped server's store."""

import shutil


def block_of(store):
    (block,) = (each for each in store.rglob("1.blk") if b"Fact number" in each.read_bytes())
    return block


def _rewrite(store, change):
    block = block_of(store)
    block.write_bytes(change(block.read_bytes()))


def zero_4_kb(store):
    _rewrite(
        store, lambda data: data[: len(data) // 2] + bytes(4096) + data[len(data) // 2 + 4096 :]
    )


def change_a_byte(store):
    _rewrite(store, lambda data: data.replace(b"Fact number 7.", b"Fact number 8."))


def change_a_byte_of_the_last(store):
    _rewrite(store, lambda data: b"fact".join(data.rsplit(b"Fact", 1)))


def cut_the_tail(store):
    _rewrite(store, lambda data: data[: len(data) // 2])


def delete_the_block(store):
    block_of(store).unlink()


def delete_the_stream(store):
    shutil.rmtree(block_of(store).parents[1])
