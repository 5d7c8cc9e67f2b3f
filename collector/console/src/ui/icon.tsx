const PATHS = {
  home: "M2.5 7 8 2.5 13.5 7v6.5h-4v-4h-3v4h-4z",
  runs: "M2.5 4h7M5.5 8h8M4.5 12h5",
  conversation: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  hold: "M8 1.8 13.5 3.7v4c0 3-2.2 5.4-5.5 6.5-3.3-1.1-5.5-3.5-5.5-6.5v-4zM5.8 8l1.6 1.6 2.9-3.2",
  alert: "M4 7a4 4 0 0 1 8 0v2.5l1.5 2h-11l1.5-2zM6.5 13.8h3",
  drift: "M2 11h4l4-6h4M9 11h5",
  pattern: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 11.5h4M11.5 9.5v4",
  behaviour: "M2 8h3.5c2 0 2-4 4.5-4h4M5.5 8c2 0 2 4 4.5 4h4M12 2l2 2-2 2M12 10l2 2-2 2",
  tuning: "M2.5 5h6M11.5 5h2M10 3.2v3.6M2.5 11h2M7.5 11h6M6 9.2v3.6",
  cost: "M8 2v12M11 5c-.7-1.6-6-1.8-6 .9 0 2.9 6 1.3 6 4.3 0 2.7-5.4 2.4-6.2.7",
  judge: "M8 2.5v11M5 13.5h6M3.5 4.5h9M3.5 4.5 1.5 9h4zM12.5 4.5 10.5 9h4z",
  llm: "M8 2c.5 3.5 2.5 5.5 6 6-3.5.5-5.5 2.5-6 6-.5-3.5-2.5-5.5-6-6 3.5-.5 5.5-2.5 6-6z",
  tool: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  embedding: "M5 3H3v10h2M11 3h2v10h-2M6.5 8h.01M9.5 8h.01",
  retrieval: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3l3.2 3.2",
  memory: "M3 4.5c0-2.7 10-2.7 10 0s-10 2.7-10 0v7c0 2.7 10 2.7 10 0v-7",
  reflection: "M13 8a5 5 0 1 1-1.7-3.7L13 6M13 2.5V6H9.5",
  agent: "M3 5.5h10v7.5H3zM8 5.5v-3M6 9v.5M10 9v.5",
  step: "M8 2.5 13.5 8 8 13.5 2.5 8z",
  success: "M3.5 8.5l3 3 6-7",
  error: "M4 4l8 8M12 4l-8 8",
  incomplete: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM5.5 8h5",
  running: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  warning: "M8 2.5 14 13H2zM8 6.5v3M8 11.2v.01",
  play: "M5 3l8 5-8 5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  stop: "M4 4h8v8H4z",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
  down: "M3.5 6 8 10.5 12.5 6",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  edit: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  theme: "M13.5 9.5A5.7 5.7 0 1 1 6.5 2.5a5 5 0 0 0 7 7z",
  keyboard: "M1.5 4h13v8h-13zM5 9.5h6M4.5 6.7h.01M8 6.7h.01M11.5 6.7h.01",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7M10.5 5l3 3-3 3",
  audit: "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name, x, y }: { name: IconName; x?: number; y?: number }) {
  return (
    <svg
      class={`icon icon-${name}`}
      x={x}
      y={y}
      width="16"
      height="16"
      viewBox="0 0 16 16"
      aria-hidden="true"
    >
      <path d={PATHS[name]} />
    </svg>
  );
}
