import { useState } from "preact/hooks";
import { parseAsWritten } from "../api/client";
import type { Hold } from "../api/schema";
import { Dialog } from "../ui/controls";
import { shortFirst, visible } from "../ui/text";

interface Field {
  name: string;
  text: string;
  /** The text is the string itself, without JSON's quotes and escapes. */
  plain: boolean;
}

function fieldsOf(value: unknown): Field[] {
  if (!value || typeof value !== "object" || Array.isArray(value)) return [];
  return shortFirst(Object.entries(value)).map(([name, argument]) => {
    // A text area drops carriage returns.
    const plain = typeof argument === "string" && !argument.includes("\r");
    return { name, plain, text: plain ? argument : JSON.stringify(argument, null, 2) };
  });
}

function jsonOf({ text, plain }: Field): string {
  return plain ? JSON.stringify(text) : text;
}

function parse(what: string, text: string): unknown {
  try {
    return parseAsWritten(text);
  } catch (error) {
    throw new Error(`${what} is not JSON: ${error instanceof Error ? error.message : error}`);
  }
}

interface Props {
  hold: Hold;
  approve: (changed: unknown) => Promise<unknown>;
  onClose: () => void;
}

/** A field for each argument, or else all of them as JSON, in which one can be added or dropped. */
export function ChangeDialog({ hold, approve, onClose }: Props) {
  const [fields, setFields] = useState(() => fieldsOf(hold.arguments));
  const [json, setJson] = useState(fields.length ? null : JSON.stringify(hold.arguments, null, 2));
  const showJson = () => {
    const lines = fields.map((it) => `  ${JSON.stringify(it.name)}: ${jsonOf(it)}`);
    setJson(`{\n${lines.join(",\n")}\n}`);
  };
  const run = () => {
    const changed =
      json === null
        ? Object.fromEntries(fields.map((it) => [it.name, parse(it.name, jsonOf(it))]))
        : parse("This", json);
    // The collector would read null as "no change", and run the call as it was.
    if (changed === null) throw new Error("The arguments must be a JSON object.");
    return approve(changed);
  };
  return (
    <Dialog
      title={`Call ${hold.tool} with other arguments`}
      wide
      onClose={onClose}
      submit={{ label: "Approve with these", run }}
    >
      {json === null ? (
        <>
          {fields.map((field, index) => (
            <label key={field.name}>
              {visible(field.name)}
              {!field.plain && ", as JSON"}
              <textarea
                class="mono growing"
                spellcheck={false}
                value={field.text}
                onInput={(event) =>
                  setFields(fields.with(index, { ...field, text: event.currentTarget.value }))
                }
              />
            </label>
          ))}
          <p>
            <button type="button" class="link" onClick={showJson}>
              Edit all as JSON
            </button>
          </p>
        </>
      ) : (
        <label>
          Arguments, as JSON
          <textarea
            class="mono"
            rows={18}
            spellcheck={false}
            value={json}
            onInput={(event) => setJson(event.currentTarget.value)}
          />
        </label>
      )}
    </Dialog>
  );
}
