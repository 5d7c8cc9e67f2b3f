import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { useCell } from "../cell";
import { theme } from "../shell/theme";
import type { Tone } from "./badges";
import { useSize } from "./size";

export interface Line {
  label: string;
  tone: Tone;
  /** Null where nothing was measured. */
  values: (number | null)[];
}

interface Props {
  label: string;
  /** In seconds since the epoch, evenly spaced. */
  times: number[];
  lines: Line[];
  format: (value: number) => string;
  /** The values are shares, of which 1 is the most. */
  shares?: boolean;
  bars?: boolean;
  /** Called with the period that was clicked. */
  onPick?: (from: Date, to: Date) => void;
}

const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) =>
  [1, 2, 5].map((it) => it * 10 ** power),
).flat();

const clock = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

function tick(seconds: number): string {
  const time = new Date(seconds * 1000);
  return (time.getHours() || time.getMinutes() ? clock : day).format(time);
}

/** A canvas cannot read a style sheet's variables. */
function colour(element: HTMLElement, variable: string): string {
  element.style.color = `var(--${variable})`;
  return getComputedStyle(element).color;
}

export function Chart({ label, times, lines, format, shares, bars, onPick }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(holder);
  const { dark } = useCell(theme);
  const [pointed, setPointed] = useState<number | null>(null);
  const latest = useRef({ times, lines, format, onPick });
  latest.current = { times, lines, format, onPick };
  const content = JSON.stringify([times, lines, dark]);

  useEffect(() => {
    const element = holder.current;
    if (!element || !width || !content) return;
    const { times, lines, format } = latest.current;
    const step = (times[1] ?? 0) - (times[0] ?? 0);
    const axis = {
      stroke: colour(element, "faint"),
      font: "10px Inter, sans-serif",
      ticks: { show: false },
      gap: 4,
    };
    const series = lines.map(({ tone, values }): uPlot.Series => {
      const stroke = colour(element, tone);
      if (bars)
        return {
          fill: stroke,
          width: 0,
          paths: uPlot.paths.bars?.({ size: [0.7, 24] }),
          points: { show: false },
        };
      const sparse = values.filter((value) => value !== null).length < 8;
      return {
        stroke,
        width: 1.5,
        spanGaps: true,
        points: { show: sparse, size: 4, fill: stroke },
      };
    });
    const options: uPlot.Options = {
      width,
      height,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, sync: { key: "page" }, points: { size: 6 } },
      scales: {
        x: { range: (_plot, low, high) => [low - step / 2, high + step / 2] },
        y: {
          range: (_plot, _low, high) => [
            0,
            shares ? Math.min(1, high * 1.2 || 1) : high * 1.1 || 1,
          ],
        },
      },
      axes: [
        {
          ...axis,
          size: 22,
          space: 60,
          grid: { show: false },
          values: (_plot, ticks) => ticks.map(tick),
        },
        {
          ...axis,
          size: 46,
          space: 28,
          // Bars count things, and a line at 2.5 would be labelled 3.
          ...(bars && { incrs: WHOLE_STEPS }),
          grid: { stroke: colour(element, "line"), width: 1 },
          values: (_plot, ticks) => ticks.map(format),
        },
      ],
      series: [{}, ...series],
      hooks: { setCursor: [(plot) => setPointed(plot.cursor.idx ?? null)] },
    };
    const plot = new uPlot(options, [times, ...lines.map((line) => line.values)], element);
    plot.over.addEventListener("click", () => {
      const start = times[plot.cursor.idx ?? -1];
      if (start) latest.current.onPick?.(new Date(start * 1000), new Date((start + step) * 1000));
    });
    return () => plot.destroy();
  }, [width, height, content, shares, bars]);

  const time = pointed === null ? undefined : times[pointed];
  return (
    <figure class={onPick ? "chart pickable" : "chart"} aria-label={label}>
      <div class="plot" ref={holder} />
      <figcaption>
        {lines.map((line) => {
          const value = pointed === null ? null : line.values[pointed];
          return (
            <span key={line.label} class={`legend ${line.tone}`}>
              {value == null ? line.label : format(value)}
            </span>
          );
        })}
        {time && (
          <span class="faint">{`${day.format(time * 1000)} ${clock.format(time * 1000)}`}</span>
        )}
      </figcaption>
    </figure>
  );
}
