import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Declined } from "../api/client";
import { announce } from "../api/events";
import { Cell } from "../cell";
import { words } from "../format";
import { Icon, type IconName } from "./icon";
import { Callout } from "./page";

/** Why the last action failed, until the person dismisses it. */
export const failure = new Cell<string | null>(null);

/** Runs an action, reports its failure, and has the page read again. True if it was done. */
async function attempt(
  action: () => unknown,
  report: (problem: string | null) => void,
): Promise<boolean> {
  report(null);
  try {
    await action();
    return true;
  } catch (error) {
    if (!(error instanceof Declined))
      report(error instanceof Error ? error.message : String(error));
    return false;
  } finally {
    announce({ name: "acted" });
  }
}

interface ActionProps {
  run: () => Promise<unknown>;
  icon?: IconName;
  look?: "primary" | "danger" | "quiet";
  title?: string;
  disabled?: boolean;
  children: ComponentChildren;
}

/** A button that calls the collector, and cannot be pressed again meanwhile. */
export function Action({ run, icon, look, title, disabled, children }: ActionProps) {
  const [busy, setBusy] = useState(false);
  const press = async () => {
    setBusy(true);
    await attempt(run, (problem) => failure.set(problem));
    setBusy(false);
  };
  return (
    <button type="button" class={look} title={title} disabled={busy || disabled} onClick={press}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton({
  icon,
  label,
  onClick,
}: {
  icon: IconName;
  label: string;
  onClick: () => void;
}) {
  return (
    <button type="button" class="quiet square" title={label} aria-label={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function Copy({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  // Browsers offer the clipboard only on loopback and over HTTPS.
  if (!navigator.clipboard) return null;
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return <IconButton icon={copied ? "success" : "copy"} label="Copy" onClick={copy} />;
}

interface ChoiceProps {
  label: string;
  value: string | undefined;
  onChange: (value: string) => void;
}

export function Tabs({
  label,
  value,
  options,
  onChange,
}: ChoiceProps & { options: Record<string, string> }) {
  return (
    <fieldset class="tabs" aria-label={label}>
      {Object.entries(options).map(([key, text]) => (
        <button type="button" key={key} aria-pressed={key === value} onClick={() => onChange(key)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

interface SelectProps extends ChoiceProps {
  options: string[];
  /** The wording of the choice of nothing; null if one must choose. */
  none?: string | null;
  /** The options are names from the API and not from agents. */
  named?: boolean;
}

export function Select({ label, value = "", options, none = label, named, onChange }: SelectProps) {
  const all = value && !options.includes(value) ? [value, ...options] : options;
  const spelled = (name: string) => (name === "any" ? `any ${label.toLowerCase()}` : words(name));
  return (
    <select
      aria-label={label}
      class={value && none !== null ? "chosen" : undefined}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {none !== null && <option value="">{none}</option>}
      {all.map((option) => (
        <option key={option} value={option}>
          {named ? spelled(option) : option}
        </option>
      ))}
    </select>
  );
}

interface DialogProps {
  title: string;
  wide?: boolean;
  tall?: boolean;
  onClose: () => void;
  /**
   * With this, the dialog is a form, which closes when `run` is done, or shows what it throws.
   * `fields` gives the text of an input by its name.
   */
  submit?: {
    label: string;
    look?: "primary" | "danger";
    run: (fields: (name: string) => string) => unknown;
  };
  children: ComponentChildren;
}

export function Dialog({ title, wide, tall, onClose, submit, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string | null>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // The browser gives the focus back when a dialog closes, but not when it is removed.
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  const send = async (form: HTMLFormElement) => {
    const data = new FormData(form);
    setBusy(true);
    const field = (name: string) => String(data.get(name) ?? "").trim();
    // The person may close the dialog before the answer comes.
    const report = (text: string | null) => (dialog.current ? setProblem(text) : failure.set(text));
    if (await attempt(() => submit?.run(field), report)) onClose();
    setBusy(false);
  };
  return (
    <dialog
      ref={dialog}
      class={wide ? "wide tall" : tall ? "tall" : undefined}
      aria-label={title}
      onClose={onClose}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void send(event.currentTarget);
        }}
      >
        <h2>{title}</h2>
        <div class="stack">{children}</div>
        {problem && (
          <Callout tone="critical">
            <span class={problem.includes("\n") ? "mono" : undefined}>{problem}</span>
          </Callout>
        )}
        <footer>
          <button type="button" onClick={onClose}>
            {submit ? "Cancel" : "Close"}
          </button>
          {submit && (
            <button type="submit" class={submit.look ?? "primary"} disabled={busy}>
              {submit.label}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}
