import { useEffect } from "preact/hooks";
import { isTaken } from "../keys";
import { navigate } from "../router";
import { Dialog } from "../ui/controls";
import { Section } from "../ui/page";
import { DESTINATIONS } from "./routes";

const GROUPS: Record<string, string[][]> = {
  "Go to": DESTINATIONS.map(({ title, key }) => [title, "g", key]),
  "Lists and runs": [
    ["Search runs", "/"],
    ["Next, previous", "j", "k"],
    ["Open the run", "Enter"],
    ["Next finding", "n"],
    ["Play back, pause", "Space"],
    ["Timeline, flow, sequence", "1", "2", "3"],
    ["Zoom in, out, fit", "+", "-", "0"],
    ["Back to the run's summary", "Esc"],
  ],
};

/** `g` and then a destination's key goes there. */
export function useGoKeys(): void {
  useEffect(() => {
    let going = false;
    const listener = (event: KeyboardEvent) => {
      if (isTaken(event)) return;
      const destination = going && DESTINATIONS.find(({ key }) => key === event.key);
      going = event.key === "g";
      if (!destination) return;
      event.preventDefault();
      navigate(destination.path);
    };
    addEventListener("keydown", listener, { capture: true });
    return () => removeEventListener("keydown", listener, { capture: true });
  }, []);
}

export function Shortcuts({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <div class="shortcuts">
        {Object.entries(GROUPS).map(([title, rows]) => (
          <Section key={title} title={title}>
            {rows.map(([meaning, ...keys]) => (
              <div key={meaning} class="line">
                <span class="grow">{meaning}</span>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </div>
            ))}
          </Section>
        ))}
      </div>
    </Dialog>
  );
}
