import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../format";

const SHOWN_CHARACTERS = 3000;
const SHOWN_LINES = 300;
const MAX_QUOTES = 50;

/** Controls, and characters that hide or reorder text: what is approved must be what was seen. */
const INVISIBLE = /(?![\t\n]|\r\n|\u200d\p{Emoji})[\p{Cc}\p{Cf}]/gu;

export function visible(text: string): string {
  return text.replace(
    INVISIBLE,
    (it) => `‹U+${it.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

/** The passages that evidence quotes. It may quote several lines, of a diff too, and cut them short. */
export function quotes(evidence: string[]): string[] {
  const lines = evidence.flatMap((text) => text.split(/\n|…/));
  const bare = lines.map((line) => line.replace(/^[-+] ?(?![-\w])|^[-+] /, "").trim());
  return [...new Set(bare.filter((line) => line.length >= 3))].slice(0, MAX_QUOTES);
}

/** `text`, with each of the passages marked where it first occurs. */
export function Marked({ text, marks = [] }: { text: string; marks?: string[] }) {
  const found = marks.map((mark) => ({ start: text.indexOf(mark), length: mark.length }));
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { start, length } of found
    .filter((it) => it.start >= 0)
    .sort((a, b) => a.start - b.start)) {
    if (start + length <= done) continue;
    const from = Math.max(start, done);
    parts.push(
      visible(text.slice(done, from)),
      <mark>{visible(text.slice(from, start + length))}</mark>,
    );
    done = start + length;
  }
  return <>{[...parts, visible(text.slice(done))]}</>;
}

/** A sentence of ours, in which backticks mark code. */
export function Sentence({ text }: { text: string }) {
  return (
    <>
      {visible(text)
        .split(/`([^`]+)`/)
        .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
    </>
  );
}

function ShowAll({ what, onClick }: { what: string; onClick: () => void }) {
  return (
    <button type="button" class="link" onClick={onClick}>
      Show all {what}
    </button>
  );
}

/** A text of any length. A long one opens at its first marked passage. */
export function Passage({
  text,
  marks = [],
  prose,
}: {
  text: string;
  marks?: string[];
  prose?: boolean;
}) {
  const [whole, setWhole] = useState(false);
  const cut = !whole && text.length > SHOWN_CHARACTERS;
  const firstMark = marks.map((mark) => text.indexOf(mark)).find((at) => at >= 0) ?? 0;
  const start = cut && firstMark > SHOWN_CHARACTERS / 2 ? firstMark - 300 : 0;
  const end = cut ? start + SHOWN_CHARACTERS : text.length;
  return (
    <div class={prose ? "passage prose" : "passage"}>
      {start > 0 && "…"}
      {text ? (
        <Marked text={text.slice(start, end)} marks={marks} />
      ) : (
        <span class="faint">empty</span>
      )}
      {end < text.length && "… "}
      {cut && <ShowAll what={`${count(text.length)} characters`} onClick={() => setWhole(true)} />}
    </div>
  );
}

/** A result that is JSON, laid out; any other as it is. */
export function readable(result: string, marks: string[] = []): string {
  if (!/^[[{]/.test(result) || /\d{16}/.test(result) || marks.some((mark) => result.includes(mark)))
    return result;
  try {
    return JSON.stringify(JSON.parse(result), null, 2);
  } catch {
    return result;
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** Arguments of one line, such as a path, go before those of many. */
export function shortFirst(entries: [string, unknown][]): [string, unknown][] {
  const spread = (value: unknown) => Number(asText(value).includes("\n"));
  return entries.toSorted((a, b) => spread(a[1]) - spread(b[1]));
}

/** Each argument by name, and strings without JSON's escapes. */
export function Arguments({ value, marks }: { value: unknown; marks?: string[] }) {
  const entries =
    value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [];
  if (entries.length === 0) return <Passage text={asText(value)} marks={marks} />;
  return (
    <dl class="arguments">
      {shortFirst(entries).map(([name, argument]) => (
        <div key={name}>
          <dt>{visible(name)}</dt>
          <dd>
            <Passage text={asText(argument)} marks={marks} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

const TELLING_ARGUMENT = /command|cmd|path|file|query|sql|url|pattern|name/i;

/** The argument that best tells a call from others of its tool, on one line. */
export function gist(value: unknown): string {
  if (value == null) return "";
  const entries = typeof value === "object" ? Object.entries(value) : [["", value] as const];
  const telling = entries.filter(([name]) => TELLING_ARGUMENT.test(name));
  const texts = (telling.length ? telling : entries)
    .slice(0, 3)
    .map(([, it]) => asText(it).slice(0, 200));
  return visible(texts.join(" ").replace(/\s+/g, " "));
}

function lineKind(line: string, next: string | undefined, previous: string | undefined): string {
  const isHeader =
    (line.startsWith("--- ") && next?.startsWith("+++ ")) ||
    (line.startsWith("+++ ") && previous?.startsWith("--- "));
  if (isHeader || line.startsWith("@@")) return "meta";
  return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : "kept";
}

/** A unified diff. */
export function Diff({ diff, marks }: { diff: string; marks?: string[] }) {
  const [whole, setWhole] = useState(false);
  const lines = diff.trimEnd().split(/\r?\n/);
  const shown = whole ? lines : lines.slice(0, SHOWN_LINES);
  return (
    <div class="diff">
      {shown.map((line, index) => (
        <div key={index} class={lineKind(line, lines[index + 1], lines[index - 1])}>
          <Marked text={line || " "} marks={marks} />
        </div>
      ))}
      {shown.length < lines.length && (
        <ShowAll what={`${count(lines.length)} lines`} onClick={() => setWhole(true)} />
      )}
    </div>
  );
}
