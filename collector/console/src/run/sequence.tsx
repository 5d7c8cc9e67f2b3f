import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { clip } from "../format";
import { Icon, type IconName } from "../ui/icon";
import { useSize } from "../ui/size";
import { visible } from "../ui/text";
import { useZoom, ZoomButtons } from "../ui/zoom";
import { caption, type Entry, type Outline, toneOf, type ViewProps } from "./outline";

const LANE = 150;
const ROW = 50;
const HEAD = 52;
const MAX_LANES = 16;
const READABLE_SCALE = 0.75;

interface Lane {
  name: string;
  icon: IconName;
}

/** A call and its reply, between two lanes. */
interface Exchange {
  from: number;
  to: number;
  entry?: Entry;
  said?: string;
  /** Null if there is no reply, or none yet. */
  reply?: string | null;
}

function sequenceOf({ run, entries }: Outline): { lanes: Lane[]; exchanges: Exchange[] } {
  const lanes: Lane[] = [];
  const laneOf = (icon: IconName, name: string): number => {
    const known = lanes.findIndex((lane) => lane.icon === icon && lane.name === name);
    if (known >= 0) return known;
    if (lanes.length <= MAX_LANES)
      lanes.push(lanes.length < MAX_LANES ? { name, icon } : { name: "others", icon: "step" });
    return lanes.length - 1;
  };
  const user = laneOf("conversation", "User");
  const agent = laneOf("agent", run.agent);
  const exchanges: Exchange[] = [{ from: user, to: agent, said: run.task ?? "task" }];
  for (const entry of entries) {
    const { step } = entry;
    const actor = step.kind === "agent" ? entry.parent?.step.agent : step.agent;
    const from = actor ? laneOf("agent", actor) : agent;
    for (const said of step.user_messages) exchanges.push({ from: user, to: from, said });
    const own = step.kind === "step" || step.kind === "reflection";
    const reply = step.running || own ? null : (step.error_message ?? step.result ?? "");
    exchanges.push({ from, to: own ? from : laneOf(step.kind, step.name), entry, reply });
  }
  if (run.outcome !== "running")
    exchanges.push({ from: agent, to: user, said: run.answer ?? run.outcome });
  return { lanes, exchanges };
}

const centre = (lane: number) => (lane + 0.5) * LANE;
const oneLine = (text: string) => visible(clip(text, 200).replace(/\s+/g, " "));

function Arrows({ exchange: { from, to, entry, said, reply } }: { exchange: Exchange }) {
  const step = entry?.step;
  const call = !step
    ? oneLine(said ?? "")
    : from === to
      ? step.name
      : step.kind === "llm"
        ? ""
        : caption(step);
  const style = {
    left: `${centre(Math.min(from, to))}px`,
    width: `${Math.abs(to - from) * LANE || LANE}px`,
  };
  if (from === to)
    return (
      <span class="arrows" style={style}>
        <span class="aside">{call}</span>
      </span>
    );
  return (
    <span class="arrows" style={style}>
      <span class={`arrow ${to > from ? "rightward" : "leftward"}`}>
        <span>{call}</span>
      </span>
      {reply != null && (
        <span class={`arrow reply ${to > from ? "leftward" : "rightward"}`}>
          <span>{oneLine(reply || step?.reasoning || "")}</span>
        </span>
      )}
    </span>
  );
}

/** Who called whom, from top to bottom. Only the rows in view are drawn. */
export function Sequence({ outline, selected, horizon, onSelect }: ViewProps) {
  const { lanes, exchanges } = useMemo(() => sequenceOf(outline), [outline]);
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const content = {
    width: lanes.length * LANE,
    height: Math.max(HEAD + (exchanges.length + 1) * ROW, height / 0.3),
  };
  const zoom = useZoom(frame, { scales: [0.3, 2], content });
  const { transform, moved, place } = zoom;
  const { x, y, k } = transform;
  const fitting = Math.max(0.3, Math.min(1, width / content.width));
  const row = selected ? exchanges.findIndex((it) => it.entry === selected) : -1;

  // The transform is no dependency, so that this never undoes a move by the person.
  useLayoutEffect(() => {
    if (!width) return;
    const scale = moved ? k : Math.max(fitting, READABLE_SCALE);
    const top = (HEAD + row * ROW) * scale;
    const hidden = row >= 0 && (top + y < HEAD * scale || top + y + ROW * scale > height);
    if (hidden || !moved) place(x, hidden ? height / 2 - top : y, scale);
  }, [row, width, fitting]);

  const first = Math.max(0, Math.floor((-y / k - HEAD) / ROW));
  const shown = exchanges.slice(first, first + Math.ceil(height / k / ROW) + 2);
  const sideways = { transform: `translateX(${x}px) scale(${k})`, width: `${content.width}px` };
  return (
    <div class="canvas">
      <div
        class="surface sequence"
        ref={frame}
        style={{ "--lane": `${LANE}px`, "--row": `${ROW}px` }}
      >
        {lanes.map((lane, index) => (
          <span
            key={`${lane.icon} ${lane.name}`}
            class="lifeline"
            style={{ left: `${x + centre(index) * k}px` }}
          />
        ))}
        <div class="exchanges" style={{ ...sideways, top: `${y + (HEAD + first * ROW) * k}px` }}>
          {shown.map((exchange, index) => {
            const { entry } = exchange;
            if (!entry)
              return (
                <div key={first + index} class="exchange accent">
                  <Arrows exchange={exchange} />
                </div>
              );
            const tone = toneOf(entry);
            return (
              <button
                type="button"
                key={first + index}
                class={`exchange ${tone ? `flagged ${tone}` : "info"} ${entry.index > horizon ? "future" : ""}`}
                aria-label={`Step ${entry.index + 1}: ${entry.step.name}`}
                aria-current={entry === selected}
                onClick={() => onSelect(entry)}
              >
                <Arrows exchange={exchange} />
              </button>
            );
          })}
        </div>
        <div class="lanes" style={sideways}>
          {lanes.map(({ icon, name }) => (
            <span key={`${icon} ${name}`} class={`lane kind-${icon}`} title={name}>
              <Icon name={icon} />
              <span class="title">{name}</span>
            </span>
          ))}
        </div>
      </div>
      <ZoomButtons zoom={zoom} fit={() => place(0, 0, fitting)} />
    </div>
  );
}
