import { Graph, layout } from "@dagrejs/dagre";
import type { Size } from "../ui/size";
import { linksOf } from "./flow-links";
import { momentsOf } from "./moments";
import { caption, type Entry, type Outline } from "./outline";

/** Layout time grows much faster than the graph, and nobody can read a larger one. */
const MAX_NODES = 40;
const MAX_EDGES = 80;

export const NODE = { width: 216, height: 44 };
export const TERMINAL = { width: 84, height: 28 };

export interface Point {
  x: number;
  y: number;
}

export interface FlowNode {
  key: string;
  name: string;
  caption: string;
  /** The sub-agent that it is, or that took its steps. */
  agent?: string;
  /** Empty for the start and the end. */
  entries: Entry[];
}

export interface FlowEdge {
  from: string;
  to: string;
  /** For each time that it was taken, the index of the step that it led to. */
  taken: number[];
  /** The first of those that joined two steps of one loop finding. */
  loopsFrom?: number;
}

export interface Flow {
  nodes: FlowNode[];
  edges: FlowEdge[];
  /** What was merged or left out. */
  note: string;
}

export interface Placement extends Size {
  nodes: Map<string, Point>;
  edges: Map<string, { points: Point[]; label: Point }>;
  /** The frame around each sub-agent's nodes, by its name. */
  agents: Map<string, Point & Size>;
}

export function edgeKey({ from, to }: { from: string; to: string }): string {
  return `${from}>${to}`;
}

const byName = ({ step }: Entry) => JSON.stringify([step.agent, step.kind, step.name]);
const byCall = (entry: Entry) => byName(entry) + JSON.stringify(entry.step.arguments);

/** Null as soon as there are more than `most` groups. */
function grouped(
  entries: Entry[],
  keyOf: (entry: Entry) => string,
  most: number,
): Entry[][] | null {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) {
    const key = keyOf(entry);
    const group = groups.get(key) ?? [];
    group.push(entry);
    if (groups.set(key, group).size > most) return null;
  }
  return [...groups.values()];
}

function nodeOf(entries: Entry[], exact: boolean): FlowNode {
  const step = entries[0]?.step;
  const shown = step && (entries.length === 1 || (exact && step.kind !== "llm"));
  return {
    key: step?.id ?? "",
    name: step?.name || step?.kind || "",
    caption: shown ? caption(step) : "",
    agent: (step?.kind === "agent" ? step.name : step?.agent) ?? undefined,
    entries,
  };
}

/** Identical calls are one node. If that leaves too many, calls of one tool are; then the rarest. */
function nodesOf(entries: Entry[]): { nodes: FlowNode[]; note: string } {
  const calls = grouped(entries, byCall, MAX_NODES);
  if (calls)
    return { nodes: calls.map((group) => nodeOf(group, true)), note: "Identical calls are merged" };
  const tools = grouped(entries, byName, Infinity) ?? [];
  const weight = (group: Entry[]) =>
    group.length + (group.some((it) => it.findings.length) ? entries.length : 0);
  const ranked = tools.sort((a, b) => weight(b) - weight(a));
  const nodes = ranked.slice(0, MAX_NODES).map((group) => nodeOf(group, false));
  const rest = ranked.slice(MAX_NODES);
  if (rest.length) {
    nodes.push({
      key: "rest",
      name: `${rest.length} others`,
      caption: "",
      entries: rest.flat().sort((a, b) => a.index - b.index),
    });
  }
  return { nodes, note: "Calls of one tool are merged" };
}

/**
 * Which step followed which. Model calls come between all others, so with them every run is a
 * star; without them, a cycle means that the agent came back to something it had done.
 */
export function flowOf(outline: Outline, withModels: boolean): Flow {
  const { entries, run } = outline;
  const actions = entries.filter((entry) => entry.step.kind !== "llm");
  const path = withModels || actions.length === 0 ? entries : actions;
  const { nodes, note } = nodesOf(path);
  const keys = new Map(
    nodes.flatMap((node) => node.entries.map((entry) => [entry, node.key] as const)),
  );

  const edges = new Map<string, FlowEdge>();
  for (const { from, to } of linksOf(momentsOf(outline), keys)) {
    const ends = { from: (from && keys.get(from)) ?? "start", to: (to && keys.get(to)) ?? "end" };
    const edge = edges.get(edgeKey(ends)) ?? { ...ends, taken: [] };
    const index = to?.index ?? entries.length - 1;
    edge.taken.push(index);
    if (from?.findings.some((it) => it.kind === "loop" && to?.findings.includes(it)))
      edge.loopsFrom ??= index;
    edges.set(edgeKey(ends), edge);
  }

  const rank = (edge: FlowEdge) =>
    (edge.loopsFrom !== undefined || edge.from === "start" || edge.to === "end" ? path.length : 0) +
    edge.taken.length;
  const kept = [...edges.values()].sort((a, b) => rank(b) - rank(a)).slice(0, MAX_EDGES);
  const terminal = (key: string, name: string) => ({ key, name, caption: "", entries: [] });
  return {
    nodes: [terminal("start", "start"), ...nodes, terminal("end", run.outcome)],
    edges: kept.sort((a, b) => (a.taken[0] ?? 0) - (b.taken[0] ?? 0)),
    note:
      edges.size > kept.length
        ? `${note}; the ${edges.size - kept.length} rarest arrows are left out`
        : note,
  };
}

export function place({ nodes, edges }: Flow): Placement {
  const graph = new Graph({ compound: true });
  graph.setGraph({ nodesep: 28, ranksep: 22, marginx: 40, marginy: 48 });
  for (const node of nodes) graph.setNode(node.key, { ...(node.entries.length ? NODE : TERMINAL) });
  const agents = new Set(nodes.flatMap((node) => node.agent ?? []));
  for (const agent of agents) graph.setNode(`agent ${agent}`, { width: 0, height: 0 });
  for (const { key, agent } of nodes)
    if (agent !== undefined) graph.setParent(key, `agent ${agent}`);
  for (const edge of edges)
    graph.setEdge(edge.from, edge.to, { width: 30, height: 10, labelpos: "c" });
  layout(graph);
  const routes = edges.map((edge) => {
    const { points, x, y } = graph.edge(edge.from, edge.to);
    return [edgeKey(edge), { points, label: { x, y } }] as const;
  });
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    nodes: new Map(nodes.map(({ key }) => [key, graph.node(key)])),
    edges: new Map(routes),
    agents: new Map([...agents].map((agent) => [agent, graph.node(`agent ${agent}`)])),
  };
}
