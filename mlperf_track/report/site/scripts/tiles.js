// Reading the binary tiles that tiles.py writes.

const decodedTiles = new Map();

/** Gives a function from a series' slot and a row in the block to `{state, value, low, high}`. */
async function loadTile(lane, shard, block) {
  const [start, stop] = lane.blocks[block];
  const [key, width] = [lane.tiles[shard][block], lane.widths[shard]];
  const bytes = await loadBytes(key);
  const id = `${key} ${width}`; // tiles of different shapes can have equal bytes
  if (!decodedTiles.has(id)) decodedTiles.set(id, decodeTile(bytes, width, stop - start));
  return decodedTiles.get(id);
}

function decodeTile(bytes, width, height) {
  const valueSize = bytes[0];
  const states = bytes.subarray(1, 1 + width * height);
  let count = 0;
  const ranks = Uint32Array.from(states, (state) => (state === State.MEASURED ? count++ : 0));
  const valuesAt = 1 + states.length;
  const lowsAt = valuesAt + count * valueSize;
  const highsAt = lowsAt + count * 2;
  const scratch = new DataView(new ArrayBuffer(8));

  /** A float of `size` bytes, of which the upper `planes` are stored. */
  function float(at, rank, planes, size) {
    scratch.setFloat64(0, 0);
    for (let plane = 0; plane < planes; plane++)
      scratch.setUint8(size - planes + plane, bytes[at + plane * count + rank]);
    return size === 4 ? scratch.getFloat32(0, true) : scratch.getFloat64(0, true);
  }

  return (slot, row) => {
    const cell = slot * height + row;
    if (states[cell] !== State.MEASURED) return { state: states[cell] };
    const stored = float(valuesAt, ranks[cell], valueSize, valueSize);
    const value = valueSize === 4 ? Number(stored.toPrecision(7)) : stored;
    const [low, high] = [lowsAt, highsAt].map((at) => value * (1 + float(at, ranks[cell], 2, 4)));
    return { state: State.MEASURED, value, low, high };
  };
}
