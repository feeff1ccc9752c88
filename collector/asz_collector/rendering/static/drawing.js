// Draws the time axis: clock labels, the size of the context, a row of marks for each stream, and the links.

import { formatTime } from "./times.js";

const LABELS = 16;
const CHART = 28;
export const MARK = 3; // Its width.
export const TOP = LABELS + CHART + 8;
const COLOURS = { input: "accent", command: "accent", model_call: "quiet", tool: "good", node: "child", agent_call: "child", notification: "child", boundary: "warn", interrupt: "warn" };
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

export const rowHeight = (model) => (model.rows > 8 ? 9 : 18);

function palette(canvas) {
  const names = ["accent", "quiet", "good", "child", "warn", "bad", "border", "surface", "sunken", "tint", "text"];
  // Only a property that takes a colour resolves light-dark().
  const resolve = (name) => {
    canvas.style.color = `var(--${name})`;
    return getComputedStyle(canvas).color;
  };
  return Object.fromEntries(names.map((name) => [name, resolve(name)]));
}

export function draw(canvas, model, x, positionAt, selected, stream) {
  const [width, row] = [canvas.clientWidth, rowHeight(model)];
  const height = TOP + model.rows * row + 4;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  const scene = { pen, model, x, width, height, row, colours: palette(canvas), y: (lane) => TOP + (lane.row + 0.5) * row };
  drawClock(scene, positionAt);
  drawContext(scene, model.lanes.get(stream));
  for (const lane of model.lanes.values()) drawLane(scene, lane, lane.id === stream);
  for (const link of model.links) drawLink(scene, link);
  pen.fillStyle = scene.colours.warn;
  for (const id of model.findings.flatMap((finding) => finding.steps)) {
    const step = model.steps.get(id);
    if (step) pen.fillText("▼", x(step.at) - 4, TOP);
  }
  if (selected) {
    pen.fillStyle = pen.strokeStyle = scene.colours.text;
    pen.fillRect(x(selected.at), LABELS, 1, height);
    pen.strokeRect(x(selected.at) - 3.5, scene.y(selected.lane) - row / 2, 8, row);
  }
}

function drawClock({ pen, model, x, width, height, colours }, positionAt) {
  pen.fillStyle = colours.sunken;
  for (const { at } of model.scale.stretches.slice(1)) pen.fillRect(x(at - model.scale.gap) + 2, LABELS, x(at) - x(at - model.scale.gap) - 4, height);
  pen.fillStyle = colours.quiet;
  let day;
  for (let left = 16; left < width - 80; left += 190) {
    const time = model.scale.time(Math.max(0, positionAt(left)));
    const today = formatTime(time, "day");
    pen.fillRect(left, 3, 1, 10);
    pen.fillText(`${today === day ? "" : today} ${formatTime(time, "clock")}`, left + 3, 12);
    day = today;
  }
}

function drawContext({ pen, x, colours }, lane) {
  const calls = lane?.steps.filter((step) => step.context_tokens) ?? [];
  const largest = calls.reduce((most, step) => Math.max(most, step.context_tokens), 0);
  const base = LABELS + CHART;
  if (!largest) return;
  pen.beginPath();
  pen.moveTo(x(calls[0].at), base);
  for (const step of calls) pen.lineTo(x(step.at), base - (CHART * step.context_tokens) / largest);
  pen.lineTo(x(calls.at(-1).at), base);
  [pen.fillStyle, pen.strokeStyle] = [colours.tint, colours.accent];
  pen.fill();
  pen.stroke();
  pen.fillStyle = colours.warn;
  for (const step of lane.steps) if (step.kind === "boundary") pen.fillRect(x(step.at), LABELS, 2, CHART);
  const label = `context, up to ${COMPACT.format(largest)} tokens`;
  pen.fillStyle = colours.surface;
  pen.fillRect(18, LABELS + 1, pen.measureText(label).width + 4, 13);
  pen.fillStyle = colours.quiet;
  pen.fillText(label, 20, LABELS + 11);
}

function drawLane({ pen, model, x, y, row, width, colours }, lane, current) {
  const [left, right, middle] = [x(lane.from), x(lane.to), y(lane)];
  if (right < 0 || left > width) return;
  pen.fillStyle = current ? colours.tint : colours.sunken;
  pen.fillRect(left - 2, middle - row / 2 + 1, right - left + 6, row - 2);
  let painted;
  for (const step of lane.byRank) {
    const at = Math.round(x(step.at));
    const colour = colours[step.failed ? "bad" : (COLOURS[step.kind] ?? "border")];
    if (x(step.end) < 0 || at > width || (painted === at + colour && x(step.end) < at + 2)) continue;
    [pen.fillStyle, painted] = [colour, at + colour];
    const size = row * (step.failed || step.kind === "input" ? 0.9 : step.kind === "model_call" ? 0.3 : 0.55);
    pen.fillRect(at, middle - size / 2, MARK, size);
    pen.fillRect(at, middle - 1, x(step.end) - at, 2);
  }
  if (lane.row && model.lanes.size === model.rows) {
    const room = Math.max(width - right, left) - 16;
    let name = (lane.label ?? lane.role ?? lane.id).slice(0, 40);
    while (name.length > 1 && pen.measureText(name).width >= room) name = `${name.slice(0, -2)}…`;
    const size = pen.measureText(name).width;
    pen.fillStyle = colours.quiet;
    pen.fillText(name, right + size + 16 < width ? right + 10 : left - size - 8, middle + 3);
  }
}

function drawLink({ pen, model, x, y, row, colours }, link) {
  const point = (end) => {
    const step = model.steps.get(end?.id);
    const lane = step?.lane ?? model.lanes.get(end?.id);
    const [start, finish] = step ? [step.at, step.end] : [lane?.from, lane?.to];
    return lane && [x(link.kind === "starts" ? start : finish) + 0.5, y(lane)];
  };
  const [from, to] = [point(link.from), point(link.to)];
  if (!from && !to) return;
  pen.beginPath();
  if (from && to) {
    pen.strokeStyle = colours.child;
    pen.globalAlpha = model.links.length > 40 ? 0.35 : 0.9;
    pen.setLineDash(link.resolution === "exact_unique" ? [] : [3, 3]);
    pen.moveTo(...from);
    pen.lineTo(...to);
  } else {
    pen.strokeStyle = colours.warn;
    pen.arc(...(from ?? to), row / 2.4, 0, 2 * Math.PI);
  }
  pen.stroke();
  pen.setLineDash([]);
  pen.globalAlpha = 1;
}
