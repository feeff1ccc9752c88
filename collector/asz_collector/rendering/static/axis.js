// The time axis: zooming, panning and picking a step.

import { draw, MARK, rowHeight, TOP } from "./drawing.js";
import { layOut } from "./lanes.js";
import { formatTime } from "./times.js";

const MARGIN = 16;
const REACH = 12; // How many pixels from a mark a click still picks it.
const HINT = "Drag to pan, Ctrl and scroll to zoom. Idle gaps are folded.";

export class Axis {
  model = null;
  #window = null; // The positions in view; null for all of them, however many arrive.
  #selected = null;
  #stream = "main";
  #frame = 0;
  #readTime = Number.NaN;

  constructor(section, onPick) {
    this.canvas = section.querySelector("canvas");
    this.tip = section.querySelector("#axis-tip");
    this.tip.textContent = HINT;
    for (const button of section.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoom(Number(button.dataset.zoom)));
    }
    addEventListener("resize", () => this.#redraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#redraw());
    this.#listen(onPick);
  }

  show(timeline) {
    const model = layOut(timeline);
    this.model = model.steps.size ? model : null;
    this.canvas.dataset.steps = model.steps.size;
    this.#redraw();
  }

  select(id, stream) {
    if (id === this.#selected && stream === this.#stream) return;
    [this.#selected, this.#stream] = [id, stream];
    this.canvas.dataset.selected = id ?? "";
    const step = this.model?.steps.get(id);
    if (step && this.#window) {
      const [from, to] = this.#window;
      if (step.at < from || step.at > to) this.#setWindow(step.at - (to - from) / 2, to - from);
    }
    this.#redraw();
  }

  /** Marks the time of what is at the top of the screen, and keeps it in view. */
  readAt(time) {
    if (!this.model || !time || time === this.#readTime) return;
    this.#readTime = time;
    const [at, [from, to]] = [this.model.scale.position(time), this.#range];
    if (this.#window && (at < from || at > to)) this.#setWindow(at - (to - from) / 2, to - from);
    this.#placeMarker();
  }

  #placeMarker() {
    const marker = this.canvas.nextElementSibling;
    marker.hidden = !this.#readTime;
    if (this.#readTime) marker.style.left = `${MARGIN + (this.model.scale.position(this.#readTime) - this.#range[0]) / this.#perPixel}px`;
  }

  /** A factor of 0 shows everything. */
  zoom(factor, around) {
    if (!this.model) return;
    const [from, to] = this.#range;
    around ??= this.model.steps.get(this.#selected)?.at ?? (from + to) / 2;
    const span = factor ? Math.max((to - from) * factor, 20) : this.model.scale.length;
    this.#setWindow(around - ((around - from) * span) / (to - from), span);
  }

  get #range() {
    return this.#window ?? [0, this.model.scale.length];
  }

  get #perPixel() {
    return (this.#range[1] - this.#range[0]) / (this.canvas.clientWidth - 2 * MARGIN);
  }

  #positionAt(left) {
    return this.#range[0] + (left - MARGIN) * this.#perPixel;
  }

  #setWindow(from, span) {
    const start = Math.max(0, Math.min(from, this.model.scale.length - span));
    this.#window = span >= this.model.scale.length ? null : [start, start + span];
    this.#redraw();
  }

  #redraw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      if (!this.model || !this.canvas.clientWidth) return;
      const [from, perPixel] = [this.#range[0], this.#perPixel];
      const x = (position) => MARGIN + (position - from) / perPixel;
      draw(this.canvas, this.model, x, (left) => this.#positionAt(left), this.model.steps.get(this.#selected), this.#stream);
      this.#placeMarker();
    });
  }

  #stepAt({ offsetX, offsetY }) {
    const [inChart, perPixel] = [offsetY < TOP, this.#perPixel];
    const row = Math.floor((offsetY - TOP) / rowHeight(this.model));
    const lanes = [...this.model.lanes.values()].filter((lane) => (inChart ? lane.id === this.#stream : lane.row === row));
    const steps = lanes.flatMap((lane) => lane.byRank).filter((step) => !inChart || step.context_tokens || step.kind === "boundary");
    const x = (position) => MARGIN + (position - this.#range[0]) / perPixel;
    const distance = (step) => Math.max(0, Math.round(x(step.at)) - offsetX, offsetX - Math.round(x(step.at)) - MARK + 1);
    const nearest = (reach) => steps.reduce((best, step) => (distance(step) <= (best ? distance(best) : reach) ? step : best), null);
    if (inChart) return nearest(Infinity);
    const bars = steps.filter((step) => x(step.at) <= offsetX && offsetX <= x(step.end));
    // A prompt or a failure is what a reader aims at, so a near miss counts.
    const isTall = (step) => step.failed || step.kind === "input";
    const tall = steps.findLast((step) => isTall(step) && distance(step) === 0) ?? steps.findLast((step) => isTall(step) && distance(step) <= 1);
    return tall ?? nearest(2) ?? bars.toSorted((a, b) => b.rank - a.rank || a.end - a.at - (b.end - b.at))[0] ?? nearest(REACH);
  }

  #listen(onPick) {
    let drag = null;
    const on = (type, action) => this.canvas.addEventListener(type, (event) => this.model && action(event));
    on("pointerdown", (event) => {
      drag = { left: event.clientX, range: this.#range, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (drag) drag.moved ||= Math.abs(event.clientX - drag.left) > 3;
      if (drag?.moved) {
        const [from, to] = drag.range;
        this.#setWindow(from - (event.clientX - drag.left) * this.#perPixel, to - from);
        return;
      }
      const step = this.#stepAt(event);
      this.canvas.style.cursor = step ? "pointer" : "grab";
      this.tip.textContent = step ? describe(step) : HINT;
    });
    on("pointerup", (event) => {
      const step = drag && !drag.moved && this.#stepAt(event);
      drag = null;
      if (step) onPick(step.id);
    });
    on("pointercancel", () => {
      drag = null;
    });
    on("wheel", (event) => {
      const [from, to] = this.#range;
      if (event.ctrlKey || event.metaKey) this.zoom(1.004 ** event.deltaY, this.#positionAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#setWindow(from + event.deltaX * this.#perPixel, to - from);
      else return;
      event.preventDefault();
    });
  }
}

/** The time between a request and its result holds waits for approval too, so it is never called a duration. */
function describe(step) {
  return [
    step.lane.label ?? step.lane.id,
    `${step.name ?? step.kind.replace("_", " ")}${step.failed ? " failed" : ""}`,
    `recorded ${formatTime(step.time, "clock")}`,
    step.result_time && `result recorded ${formatTime(step.result_time, "clock")}`,
    step.duration_ms !== null && `took ${step.duration_ms.toLocaleString()} ms`,
    step.context_tokens && `${step.context_tokens.toLocaleString()} tokens of context`,
  ].filter(Boolean).join(" · ");
}
