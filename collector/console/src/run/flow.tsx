import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { SEVERITIES } from "../api/runs";
import { count } from "../format";
import { setQuery, useQuery } from "../router";
import { Icon } from "../ui/icon";
import { useSize } from "../ui/size";
import { useZoom, ZoomButtons } from "../ui/zoom";
import { edgeKey, type FlowNode, flowOf, NODE, type Point, place, TERMINAL } from "./flow-graph";
import { toneOf, type ViewProps } from "./outline";

/** Below this, a graph that fits the view cannot be read. */
const READABLE_SCALE = 0.7;

/** A curve from the first point to the last, pulled towards those between. */
function curve(points: Point[]): string {
  const parts = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return `M${x},${y}`;
    if (!next) return index === 1 ? `L${x},${y}` : "";
    const end = index === points.length - 2 ? next : { x: (x + next.x) / 2, y: (y + next.y) / 2 };
    return `Q${x},${y} ${end.x},${end.y}`;
  });
  return parts.join("");
}

/** Out of a node's right side and back into it. */
function selfLoop({ x, y }: Point): string {
  return `M${x + NODE.width / 2},${y - 12}c44,-14 44,38 1,24`;
}

function Arrowhead() {
  return (
    <marker
      id="arrow"
      viewBox="0 0 8 8"
      refX="7"
      refY="4"
      markerWidth="8"
      markerHeight="8"
      markerUnits="userSpaceOnUse"
      orient="auto"
    >
      <path d="M0,0.5 8,4 0,7.5z" />
    </marker>
  );
}

function NodeBox({
  node,
  at,
  selected,
  horizon,
  onSelect,
  outline,
}: ViewProps & { node: FlowNode; at: Point }) {
  const { entries } = node;
  const [first] = entries;
  const { width, height } = first ? NODE : TERMINAL;
  const style = {
    left: `${at.x - width / 2}px`,
    top: `${at.y - height / 2}px`,
    width: `${width}px`,
    height: `${height}px`,
  };
  if (!first) {
    const isAhead = node.key === "end" && horizon < outline.entries.length - 1;
    return (
      <div class={`flow-terminal ${isAhead ? "future" : ""}`} style={style}>
        {node.name}
      </div>
    );
  }

  const happened = entries.filter((entry) => entry.index <= horizon);
  const tones = new Set(happened.map(toneOf));
  const tone = SEVERITIES.findLast((it) => tones.has(it));
  const position = selected ? entries.indexOf(selected) : -1;
  const worst = entries.find((entry) => toneOf(entry) === tone) ?? first;
  const soFar = happened.length;
  return (
    <button
      type="button"
      class={`flow-node ${tone ? `flagged ${tone}` : `kind-${first.step.kind}`} ${soFar ? "" : "future"}`}
      style={style}
      title={entries.length > 1 ? "Click again for the next of these calls" : undefined}
      aria-current={position >= 0}
      onClick={() => onSelect(position < 0 ? worst : (entries[position + 1] ?? first))}
    >
      <Icon name={entries.at(-1)?.step.running ? "running" : first.step.kind} />
      <span class="grow">
        <span class="step-name">{node.name}</span>
        <span class="caption">{node.caption}</span>
      </span>
      {soFar > 1 && <span class={`badge ${tone ?? "info"}`}>×{count(soFar)}</span>}
    </button>
  );
}

/** What followed what, with repeats merged, so that a loop is a cycle. */
export function FlowView(view: ViewProps) {
  const { outline, horizon } = view;
  const withModels = useQuery().models === "1";
  const flow = useMemo(() => flowOf(outline, withModels), [outline, withModels]);
  const shape = flow.edges.map(edgeKey).join() + flow.nodes.map((node) => node.key).join();
  // Only a new shape needs a new layout.
  const placed = useMemo(() => place(flow), [shape]);

  const names = new Map(flow.nodes.map((node) => [node.key, node.name]));

  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const zoom = useZoom(frame, { scales: [0.1, 2.5], content: placed });
  const fitting = Math.min(1, width / placed.width, height / placed.height);
  const focus = placed.nodes.get(
    flow.nodes.find((node) => view.selected && node.entries.includes(view.selected))?.key ?? "",
  );
  const { transform, moved, place: moveTo } = zoom;

  // The transform is no dependency, so that this never undoes a move by the person.
  useLayoutEffect(() => {
    if (!width) return;
    if (!moved) {
      const { x, y } = focus ?? placed.nodes.get("start") ?? { x: 0, y: 0 };
      const scale = Math.max(fitting, READABLE_SCALE);
      moveTo(width / 2 - x * scale, height / 2 - y * scale, scale);
    } else if (focus) {
      zoom.reveal({ ...NODE, left: focus.x - NODE.width / 2, top: focus.y - NODE.height / 2 });
    }
  }, [placed, focus, width, height]);

  return (
    <div class="canvas">
      <div class="surface" ref={frame}>
        <div
          class="flow"
          style={{
            transform: `translate(${transform.x}px, ${transform.y}px) scale(${transform.k})`,
          }}
        >
          <svg width={placed.width} height={placed.height} aria-hidden="true">
            <Arrowhead />
            {[...placed.agents].map(([agent, { x, y, width, height }]) => (
              <rect
                key={agent}
                class="sub-agent"
                x={x - width / 2}
                y={y - height / 2}
                width={width}
                height={height}
                rx="12"
              />
            ))}
            {flow.edges.map((edge) => {
              const route = placed.edges.get(edgeKey(edge));
              const own = edge.from === edge.to ? placed.nodes.get(edge.from) : undefined;
              const label = own ? { x: own.x + NODE.width / 2 + 50, y: own.y } : route?.label;
              const times = edge.taken.filter((index) => index <= horizon).length;
              const loops = edge.loopsFrom !== undefined && edge.loopsFrom <= horizon;
              return (
                <g
                  key={edgeKey(edge)}
                  class={`edge ${loops ? "loop" : ""} ${own ? "own" : ""} ${times ? "" : "future"}`}
                >
                  <title>{`${names.get(edge.from)} → ${names.get(edge.to)}`}</title>
                  <path
                    d={own ? selfLoop(own) : curve(route?.points ?? [])}
                    marker-end="url(#arrow)"
                  />
                  {times > 1 && (
                    <text x={label?.x} y={label?.y}>
                      ×{count(times)}
                    </text>
                  )}
                </g>
              );
            })}
          </svg>
          {flow.nodes.map((node) => (
            <NodeBox
              key={node.key}
              node={node}
              at={placed.nodes.get(node.key) ?? { x: 0, y: 0 }}
              {...view}
            />
          ))}
        </div>
      </div>
      <div class="canvas-note">
        <label class="line">
          <input
            type="checkbox"
            checked={withModels}
            onChange={() => setQuery({ models: withModels ? null : 1 })}
          />
          Model calls
        </label>
        <span class="faint">{flow.note}</span>
      </div>
      <ZoomButtons zoom={zoom} fit={() => moveTo(0, 0, Math.max(0.1, fitting))} />
    </div>
  );
}
