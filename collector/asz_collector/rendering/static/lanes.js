// Lays the timeline's streams out in rows.

import { FoldedScale } from "./scale.js";

// With more children than this, those that do not overlap in time share a row.
const OWN_ROWS = 3;
// Of marks in one place, the highest is drawn on top and is the one that a click picks.
const RANKS = { model_call: 1, notification: 2, node: 2, tool: 3, boundary: 4, interrupt: 4, agent_call: 5, command: 6, input: 6 };
const FAILED = 7;

export function layOut({ columns, lanes: streams, links, findings }) {
  const steps = new Map();
  const lanes = new Map();
  for (const stream of streams.filter((each) => each.steps.length)) {
    const lane = { ...stream, steps: [] };
    for (const row of stream.steps) {
      const step = { lane };
      for (const [index, name] of columns.entries()) step[name] = row[index];
      step.rank = step.failed ? FAILED : (RANKS[step.kind] ?? 0);
      lane.steps.push(step);
      steps.set(step.id, step);
    }
    lane.byRank = lane.steps.toSorted((a, b) => a.rank - b.rank);
    lanes.set(lane.id, lane);
  }
  const scale = new FoldedScale([...steps.values()].flatMap((step) => [step.time, step.result_time ?? step.time]));
  for (const lane of lanes.values()) {
    [lane.from, lane.to] = [Infinity, 0];
    for (const step of lane.steps) {
      [step.at, step.end] = [scale.position(step.time), scale.position(step.result_time ?? step.time)];
      [lane.from, lane.to] = [Math.min(lane.from, step.at), Math.max(lane.to, step.at, step.end)];
    }
  }
  const rowEnds = [Infinity];
  for (const lane of [...lanes.values()].sort((a, b) => a.from - b.from)) {
    const free = lanes.size > OWN_ROWS + 1 ? rowEnds.findIndex((end) => end + scale.length / 200 < lane.from) : -1;
    lane.row = lane.id === "main" ? 0 : free > 0 ? free : rowEnds.length;
    if (lane.row) rowEnds[lane.row] = lane.to;
  }
  return { steps, lanes, scale, links, findings, rows: rowEnds.length };
}
