import { useEffect, useState } from "preact/hooks";
import { count, plural } from "../format";
import { useKeys } from "../keys";
import { setQuery } from "../router";
import { IconButton } from "../ui/controls";
import { chiefFinding, type Entry, type Outline } from "./outline";

const STEP_MS = 900;

/** Moves through the steps. While `replay` is in the address, later steps are shown as not yet taken. */
export function Playback({
  outline: { entries },
  selected,
}: {
  outline: Outline;
  selected?: Entry;
}) {
  const [playing, setPlaying] = useState(false);
  const index = selected?.index ?? -1;
  const last = entries.length - 1;
  const show = (to: number, more = {}) =>
    setQuery({ step: entries[Math.max(0, Math.min(last, to))]?.step.id, ...more });
  const replay = (to: number) => show(to, { replay: 1 });
  const toggle = () => {
    if (!playing) replay(index === last ? 0 : index);
    setPlaying(!playing);
  };
  const nextFinding = () => {
    const flagged = entries.filter(chiefFinding);
    const next = flagged.find((entry) => entry.index > index) ?? flagged[0];
    if (next) show(next.index);
  };

  const upcoming = index < 0 ? undefined : entries[index + 1]?.step.id;
  useEffect(() => {
    if (!playing) return;
    const timer = setTimeout(
      () => (upcoming ? setQuery({ step: upcoming }) : setPlaying(false)),
      STEP_MS,
    );
    return () => clearTimeout(timer);
  }, [playing, upcoming]);
  useKeys({ j: () => show(index + 1), k: () => show(index - 1), " ": toggle, n: nextFinding });

  return (
    <div class="playback">
      <IconButton icon="left" label="Previous step" onClick={() => replay(index - 1)} />
      <IconButton
        icon={playing ? "pause" : "play"}
        label={playing ? "Pause playback" : "Play back"}
        onClick={toggle}
      />
      <IconButton icon="right" label="Next step" onClick={() => replay(index + 1)} />
      <input
        type="range"
        aria-label="Step"
        min={0}
        max={last}
        value={Math.max(0, index)}
        onInput={(event) => replay(event.currentTarget.valueAsNumber)}
      />
      <span class="muted">
        {selected ? `${count(index + 1)} of ${count(last + 1)}` : plural(last + 1, "step")}
      </span>
    </div>
  );
}
