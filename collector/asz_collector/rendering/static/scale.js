// Maps times to positions on an axis from which idle gaps are folded away.

const IDLE_MS = 120_000;

export class FoldedScale {
  /** Each stretch of activity keeps its length; all gaps together take at most a fifth of the axis. */
  constructor(times) {
    this.stretches = [];
    for (const time of Float64Array.from(times).sort()) {
      const last = this.stretches.at(-1);
      if (last && time - last.to <= IDLE_MS) last.to = time;
      else this.stretches.push({ from: time, to: time });
    }
    const active = Math.max(1, this.stretches.reduce((sum, { from, to }) => sum + to - from, 0));
    this.gap = active * Math.min(0.015, 0.25 / this.stretches.length);
    this.length = -this.gap;
    for (const stretch of this.stretches) {
      stretch.at = this.length + this.gap;
      this.length = stretch.at + stretch.to - stretch.from;
    }
    this.length = Math.max(this.length, 1);
  }

  position(time) {
    const stretch = this.#last("from", time);
    return stretch.at + Math.min(time, stretch.to) - stretch.from;
  }

  time(position) {
    const stretch = this.#last("at", position);
    return Math.min(stretch.from + position - stretch.at, stretch.to);
  }

  #last(key, value) {
    let [low, high] = [0, this.stretches.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.stretches[middle][key] <= value) low = middle;
      else high = middle - 1;
    }
    return this.stretches[low];
  }
}
