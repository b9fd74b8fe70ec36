"""The CUDA kernels. Every block has BLOCK threads, one for each bit of a mask word.

Suppression takes the boxes best first, a tile at a time. `mark` compares a tile's boxes with
those kept so far and with one another, all in parallel. `sweep` then makes the greedy choice
from those marks. Only one tile's marks exist at a time.
"""

from typing import Any

from numba import cuda, float64, uint64

from lightning_modules.rotated.overlap import (
    BOX_FIELDS,
    iou,
    load,
    near,
    prepare,
    store,
    suppresses,
)

BLOCK = 64
MAX_TILE_BLOCKS = 32


@cuda.jit
def pairwise_iou(a: Any, b: Any, ious: Any) -> None:
    """A block fills one BLOCK × BLOCK square of `ious`, and a thread one of its columns."""
    rows = cuda.shared.array((BOX_FIELDS, BLOCK), float64)
    thread, squares_across = cuda.threadIdx.x, (b.shape[0] + BLOCK - 1) // BLOCK
    first_row = cuda.blockIdx.x // squares_across * BLOCK
    column = cuda.blockIdx.x % squares_across * BLOCK + thread
    row_count = min(BLOCK, a.shape[0] - first_row)
    if thread < row_count:
        store(rows, thread, prepare(a[first_row + thread]))
    cuda.syncthreads()
    if column < b.shape[0]:
        box = prepare(b[column])
        for row in range(row_count):
            other = load(rows, row)
            ious[first_row + row, column] = iou(other, box) if near(other, box) else 0.0


@cuda.jit
def mark(
    boxes: Any, orders: Any, start: int, threshold: float, kept: Any, counts: Any, marks: Any
) -> None:
    """Grid: image × block of the tile × block of rivals (the tile's own, then kept boxes).

    marks[image, r, i] gets a bit for each box in block r of the tile that would suppress its
    box i. marks[image, -1, i] turns non-zero if a box kept in an earlier tile does.
    """
    rivals = cuda.shared.array((BOX_FIELDS, BLOCK), float64)
    image, block, rival_block = cuda.blockIdx.x, cuda.blockIdx.y, cuda.blockIdx.z
    thread, tile_blocks = cuda.threadIdx.x, marks.shape[1] - 1
    in_tile = rival_block < tile_blocks
    first = start + rival_block * BLOCK if in_tile else (rival_block - tile_blocks) * BLOCK
    rival_count = min(BLOCK, (orders.shape[1] if in_tile else counts[image]) - first)
    if counts[image] == kept.shape[1] or rival_count <= 0 or (in_tile and rival_block > block):
        return  # the whole block leaves, so no thread waits at the barrier alone
    if thread < rival_count:
        index = orders[image, first + thread] if in_tile else kept[image, first + thread]
        store(rivals, thread, prepare(boxes[image, index]))
    cuda.syncthreads()

    slot = block * BLOCK + thread
    if start + slot < orders.shape[1]:
        box = prepare(boxes[image, orders[image, start + slot]])
        bits = uint64(0)
        for rival in range(thread if rival_block == block else rival_count):
            if suppresses(load(rivals, rival), box, threshold):
                bits |= uint64(1) << uint64(rival)
        if in_tile:
            marks[image, rival_block, slot] = bits
        elif bits:
            marks[image, tile_blocks, slot] = 1


@cuda.jit
def sweep(orders: Any, start: int, kept: Any, counts: Any, marks: Any) -> None:
    """A block for each image. It appends the tile's survivors to `kept`."""
    kept_bits = cuda.shared.array(MAX_TILE_BLOCKS, uint64)
    struck = cuda.shared.array(BLOCK, uint64)
    rival_bits = cuda.shared.array(BLOCK, uint64)
    image, thread, tile_blocks = cuda.blockIdx.x, cuda.threadIdx.x, marks.shape[1] - 1
    for block in range(tile_blocks):
        first, slot = start + block * BLOCK, block * BLOCK + thread
        count = counts[image]
        if first >= orders.shape[1] or count == kept.shape[1]:
            return
        # In parallel: is each box suppressed by what earlier tiles and blocks kept?
        bits = marks[image, tile_blocks, slot]
        marks[image, tile_blocks, slot] = 0  # for the next tile
        for earlier in range(block):
            bits |= marks[image, earlier, slot] & kept_bits[earlier]
        struck[thread], rival_bits[thread] = bits, marks[image, block, slot]
        cuda.syncthreads()

        # In order: the block's own boxes.
        if thread == 0:
            chosen = uint64(0)
            for i in range(min(BLOCK, orders.shape[1] - first)):
                if count < kept.shape[1] and not (struck[i] | (rival_bits[i] & chosen)):
                    chosen |= uint64(1) << uint64(i)
                    kept[image, count] = orders[image, first + i]
                    count += 1
            kept_bits[block], counts[image] = chosen, count
        cuda.syncthreads()
