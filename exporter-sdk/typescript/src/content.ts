/** Turns an agent's values into the text and messages of the GenAI conventions. */

import { inspect } from "node:util";
import type { Attributes } from "@opentelemetry/api";
import { settings } from "./settings.js";

function plain(_key: string, value: unknown): unknown {
  // A text cut in mid-emoji is not valid JSON to the collector.
  if (typeof value === "string") return value.toWellFormed();
  return typeof value === "bigint" ? value.toString() : value;
}

export function toJson(value: unknown): string {
  return JSON.stringify(value, plain) ?? "null";
}

export function toText(value: unknown): string {
  try {
    return typeof value === "string" ? value : toJson(value);
  } catch {
    // A cycle must not fail the agent that we only watch.
    return inspect(value);
  }
}

/** The attribute, unless the user has turned the export of content off. */
export function content(key: string, value: unknown): Attributes {
  return value !== undefined && settings().content ? { [key]: toText(value) } : {};
}

export function message(role: unknown, text: string): object {
  return { role, parts: [{ type: "text", content: text }] };
}

/** Gives `{role, content}` its parts. The collector reads other shapes as they are. */
export function conventional(given: object): object {
  const { role, content, ...rest } = given as Record<string, unknown>;
  const isPlain = typeof content === "string" && Object.keys(rest).length === 0;
  return isPlain ? message(role, content) : given;
}
