import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { clip } from "../format";
import { Icon } from "../ui/icon";
import { useSize } from "../ui/size";
import { visible } from "../ui/text";
import { useZoom, ZoomButtons } from "../ui/zoom";
import { toneOf, type ViewProps } from "./outline";
import { ARROW_HEIGHT, type Row, sequenceOf } from "./sequence-rows";

const LANE = 150;
const HEAD = 52;
/** The zoom buttons cover this much of the bottom. */
const FOOT = 48;
const LEAST_SCALE = 0.3;
const READABLE_SCALE = 0.75;

const oneLine = (text: string) => visible(clip(text, 200).replace(/\s+/g, " "));

/** Where a row's arrows are, from side to side. */
function reach({ from, to }: Row): { left: number; width: number } {
  return { left: (Math.min(from, to) + 0.5) * LANE, width: Math.abs(to - from) * LANE || LANE };
}

function Arrows({ row }: { row: Row }) {
  const { from, to, call, reply } = row;
  const { left, width } = reach(row);
  const [out, back] = to > from ? ["rightward", "leftward"] : ["leftward", "rightward"];
  return (
    <span class="arrows" style={{ left: `${left}px`, width: `${width}px` }}>
      {call !== undefined && (
        <span class={from === to ? "aside" : `arrow ${out}`}>
          <span>{oneLine(call)}</span>
        </span>
      )}
      {reply !== undefined && (
        <span class={`arrow reply ${back}`}>
          <span>{oneLine(reply)}</span>
        </span>
      )}
    </span>
  );
}

/** Who called whom, from top to bottom. Only the rows in view are drawn. */
export function Sequence({ outline, selected, horizon, onSelect }: ViewProps) {
  const chart = useMemo(() => sequenceOf(outline), [outline]);
  const { lanes, rows } = chart;
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const content = {
    width: lanes.length * LANE,
    // Content that is smaller than its frame would be centred in it.
    height: Math.max(HEAD + chart.height + FOOT, height / LEAST_SCALE),
  };
  const zoom = useZoom(frame, { scales: [LEAST_SCALE, 2], content });
  const { x, y, k } = zoom.transform;
  const fitting = Math.max(LEAST_SCALE, Math.min(1, width / content.width));
  const current = selected && rows.find((row) => row.entry === selected);
  const future = rows.find(({ entry }) => entry && entry.index > horizon)?.top ?? Infinity;

  // The transform is no dependency, so that this never undoes a move by the person.
  useLayoutEffect(() => {
    if (!width) return;
    if (!zoom.moved) zoom.place(x, y, Math.max(fitting, READABLE_SCALE));
    if (!current) return;
    const { left, width: length } = reach(current);
    // With the lanes' names at both ends, and with what the row of names covers.
    const box = { left: left - LANE / 2, width: length + LANE };
    zoom.reveal({ ...box, top: current.top, height: HEAD + current.height + FOOT });
  }, [current?.top, width, height, fitting]);

  const [top, bottom] = [-y / k - HEAD, (height - y) / k - HEAD];
  const shown = rows.filter((row) => row.top + row.height > top && row.top < bottom);
  const origin = shown[0]?.top ?? 0;
  const sideways = { transform: `translateX(${x}px) scale(${k})`, width: `${content.width}px` };
  const centre = (lane: number) => `${x + (lane + 0.5) * LANE * k}px`;
  return (
    <div class="canvas">
      <div
        class="surface sequence"
        ref={frame}
        style={{ "--lane": `${LANE}px`, "--arrow": `${ARROW_HEIGHT}px` }}
      >
        {lanes.map(({ icon, name, busy }, index) => (
          <span
            key={`${icon} ${name}`}
            class={`lifeline kind-${icon}`}
            style={{ left: centre(index) }}
          >
            {busy
              .filter((it) => it.bottom > top && it.top < Math.min(bottom, future))
              .map((it) => {
                const [from, to] = [Math.max(it.top, top), Math.min(it.bottom, bottom, future)];
                const style = { top: `${y + (HEAD + from) * k}px`, height: `${(to - from) * k}px` };
                return <span key={it.top} class="busy" style={style} />;
              })}
          </span>
        ))}
        <div class="exchanges" style={{ ...sideways, top: `${y + (HEAD + origin) * k}px` }}>
          {shown.map((row) => {
            const { entry } = row;
            const when = row.top >= future ? "future" : "";
            const style = { height: `${row.height}px` };
            if (!entry)
              return (
                <div key={row.top} class={`exchange accent ${when}`} style={style}>
                  <Arrows row={row} />
                </div>
              );
            const tone = toneOf(entry);
            const what = row.call === undefined ? "Reply to step" : "Step";
            return (
              <button
                type="button"
                key={row.top}
                class={`exchange ${tone ? `flagged ${tone}` : "info"} ${when}`}
                style={style}
                aria-label={`${what} ${entry.index + 1}: ${entry.step.name}`}
                aria-current={row === current}
                onClick={() => onSelect(entry)}
              >
                <Arrows row={row} />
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
      <ZoomButtons zoom={zoom} fit={() => zoom.place(0, 0, fitting)} />
    </div>
  );
}
