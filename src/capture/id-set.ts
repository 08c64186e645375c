/** A set of ids, which are hashes and never 0. A `Set` would box each one, and ranks ask for millions. */
export class IdSet {
  private slots = new Float64Array(1024);
  private size = 0;

  /** Returns whether it is new. */
  add(id: number): boolean {
    const { slots } = this;
    const mask = slots.length - 1;
    let slot = id & mask;
    for (; slots[slot] !== 0; slot = (slot + 1) & mask) if (slots[slot] === id) return false;
    slots[slot] = id;
    if (++this.size > slots.length / 2) this.reserve(this.size);
    return true;
  }

  /** Makes room for that many ids in all. */
  reserve(count: number): void {
    const { slots } = this;
    if (count <= slots.length / 2) return;
    this.slots = new Float64Array(2 ** Math.ceil(Math.log2(2 * count)));
    this.size = 0;
    for (let slot = 0; slot < slots.length; slot++) if (slots[slot] !== 0) this.add(slots[slot]!);
  }
}
