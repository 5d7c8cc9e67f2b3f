import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { DecisionBadge } from "../approvals/decisions";
import { duration, milliseconds, words } from "../format";
import { Badge, Risk } from "../ui/badges";
import { Icon } from "../ui/icon";
import { useSize } from "../ui/size";
import { useNow } from "../ui/time";
import { VirtualList } from "../ui/virtual-list";
import { useZoom, ZoomButtons } from "../ui/zoom";
import { caption, chiefFinding, type Entry, toneOf, treeRows, type ViewProps } from "./outline";

const MAX_INDENT = 12;
const TICK_PIXELS = 70;

/** Round times between `from` and `to`, about `wanted` of them. */
function ticks(from: number, to: number, wanted: number): number[] {
  const rough = (to - from) / Math.max(1, wanted);
  const unit = rough > 1_800_000 ? 3_600_000 : rough > 20_000 ? 60_000 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
  const step = [1, 2, 5, 10].map((it) => it * power).find((it) => it >= rough) ?? rough;
  const first = Math.ceil(from / step);
  return Array.from(
    { length: Math.floor(to / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
}

function Verdict({ entry }: { entry: Entry }) {
  const { risk, error, denied, kind, running } = entry.step;
  const finding = chiefFinding(entry);
  const decision = entry.decisions.at(-1);
  return (
    <>
      {decision && <DecisionBadge of={decision} />}
      {finding && finding.kind !== "risk" && (
        <Badge tone={finding.severity}>{words(finding.kind)}</Badge>
      )}
      {error && <Badge tone="critical">failed</Badge>}
      {denied && decision?.decision !== "deny" && <Badge>denied</Badge>}
      {(risk === null ? kind === "tool" && !running : risk >= 30) && <Risk risk={risk} />}
    </>
  );
}

/** The steps as a tree, each with its bar in time. */
export function Timeline({ outline, selected, horizon, onSelect }: ViewProps) {
  const [folded, setFolded] = useState(new Set<string>());
  const rows = useMemo(() => treeRows(outline, folded), [outline, folded]);
  const running = outline.run.outcome === "running";
  const elapsed = useNow(running ? 1000 : null) - milliseconds(outline.run.start_time);
  const anyRunning = running && outline.entries.some((entry) => entry.step.running);
  const length = Math.max(outline.length, anyRunning ? elapsed : 0, 0.01);

  const frame = useRef<HTMLDivElement>(null);
  const ruler = useRef<HTMLDivElement>(null);
  const { height } = useSize(frame);
  const { width } = useSize(ruler);
  const left = ruler.current?.offsetLeft ?? 0;
  const zoom = useZoom(frame, {
    scales: [1, 1e5],
    content: { width, height },
    band: { left, width },
  });
  const { k, x } = zoom.transform;
  const pixel = (time: number) => (left + (time / length) * width) * k + x - left;
  const timeAt = (at: number) => (((at + left - x) / k - left) / width) * length;

  useLayoutEffect(() => {
    const around = new Set<string>();
    for (let entry = selected?.parent; entry && !around.has(entry.step.id); entry = entry.parent)
      around.add(entry.step.id);
    setFolded((old) =>
      [...old].some((id) => around.has(id))
        ? new Set([...old].filter((id) => !around.has(id)))
        : old,
    );
  }, [selected]);

  const fold = ({ step }: Entry) => {
    const changed = new Set(folded);
    if (!changed.delete(step.id)) changed.add(step.id);
    setFolded(changed);
  };
  const nested = rows.some((entry) => entry.children.length > 0);

  return (
    <div class="timeline" ref={frame}>
      <div class="step-row head">
        <span class="label">Step</span>
        <div class="track" ref={ruler}>
          {width > 0 &&
            ticks(Math.max(0, timeAt(0)), timeAt(width - 30), width / TICK_PIXELS).map((time) => (
              <span key={time} class="tick" style={{ left: `${pixel(time)}px` }}>
                {time ? duration(time) : 0}
              </span>
            ))}
        </div>
        <span class="took">Took</span>
      </div>
      <VirtualList
        items={rows}
        rowHeight={30}
        reveal={selected ? rows.indexOf(selected) : -1}
        follow={running && !selected}
      >
        {(entry) => {
          const { step } = entry;
          const end = step.running ? length : entry.end;
          const from = Math.max(-4, Math.min(pixel(entry.start), k === 1 ? width - 3 : width));
          const to = Math.min(width + 4, pixel(end));
          const isFolded = folded.has(step.id);
          const indent = Math.min(entry.depth, MAX_INDENT) * 16;
          return (
            <div key={step.id} class={`step-line ${entry.index > horizon ? "future" : ""}`}>
              <button
                type="button"
                class={`step-row ${toneOf(entry) ?? `kind-${step.kind}`}`}
                aria-current={entry === selected}
                onClick={() => onSelect(entry)}
              >
                <span class="label" style={{ paddingLeft: `${indent + (nested ? 18 : 0)}px` }}>
                  <Icon name={step.running ? "running" : step.kind} />
                  <span class="step-name">{step.name || step.kind}</span>
                  <span class="caption">{caption(step)}</span>
                  <Verdict entry={entry} />
                </span>
                <span class="track">
                  <span
                    class={step.running ? "bar open" : "bar"}
                    style={{ left: `${from}px`, width: `${Math.max(3, to - from)}px` }}
                  />
                </span>
                <span class="took">{duration(end - entry.start)}</span>
              </button>
              {entry.children.length > 0 && (
                <button
                  type="button"
                  class="fold"
                  style={{ left: `${indent + 10}px` }}
                  aria-label={`Steps inside ${step.name}`}
                  aria-expanded={!isFolded}
                  onClick={() => fold(entry)}
                >
                  <Icon name={isFolded ? "right" : "down"} />
                </button>
              )}
            </div>
          );
        }}
      </VirtualList>
      <ZoomButtons zoom={zoom} factor={2} fit={() => zoom.place(0, 0, 1)} />
    </div>
  );
}
