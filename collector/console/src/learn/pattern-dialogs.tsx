import { useState } from "preact/hooks";
import { operate } from "../api/client";
import { CATEGORIES } from "../api/patterns";
import type { BucketSummary, Category, Pattern } from "../api/schema";
import { clip, plural } from "../format";
import { navigate } from "../router";
import { Dialog } from "../ui/controls";
import { visible } from "../ui/text";
import { BLANK_RULE, RuleEditor } from "./rule-editor";

export type Draft = Pick<Pattern, "name" | "category" | "note" | "rules">;

export const BLANK: Draft = { name: "", category: "unknown", note: "", rules: [BLANK_RULE] };

/** A pattern that takes this bucket and no other. */
export function draftFor({ tool, provider, error_type, status, template }: BucketSummary): Draft {
  const name = [tool || provider, error_type, template].filter(Boolean).join(": ");
  return {
    ...BLANK,
    name: clip(name, 60),
    rules: [{ tool, provider, error_type, status, template }],
  };
}

interface FormProps {
  title: string;
  action: string;
  draft: Draft;
  save: (draft: Draft) => Promise<unknown>;
  onClose: () => void;
}

function PatternForm({ title, action, draft, save, onClose }: FormProps) {
  const [rules, setRules] = useState(draft.rules);
  const run = (field: (name: string) => string) => {
    const category = field("category") as Category;
    return save({ name: field("name"), category, note: field("note"), rules });
  };
  return (
    <Dialog title={title} tall onClose={onClose} submit={{ label: action, run }}>
      <div class="line">
        <label class="grow">
          Name
          <input name="name" required defaultValue={draft.name} />
        </label>
        <label>
          Category
          <select name="category">
            {CATEGORIES.map((name) => (
              <option key={name} selected={name === draft.category}>
                {name}
              </option>
            ))}
          </select>
        </label>
      </div>
      <RuleEditor rules={rules} onChange={setRules} />
      <label>
        Note (optional)
        <textarea name="note" rows={2} defaultValue={draft.note} />
      </label>
    </Dialog>
  );
}

export function CreateDialog({ draft, onClose }: { draft: Draft; onClose: () => void }) {
  const save = async (fields: Draft) => {
    const made: Pattern = await (await operate("POST", "/patterns", () => fields)).json();
    navigate(`/patterns/${made.id}`);
  };
  return (
    <PatternForm title="New pattern" action="Create" draft={draft} save={save} onClose={onClose} />
  );
}

export function EditDialog({ pattern, onClose }: { pattern: Pattern; onClose: () => void }) {
  const [opened] = useState(pattern);
  // Sending all would undo a colleague's edit, and make a model's labels pass for a person's.
  const save = (fields: Draft) => {
    const changed = Object.entries(fields).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(opened[name as keyof Draft]),
    );
    return operate("PATCH", `/patterns/${opened.id}`, () => Object.fromEntries(changed));
  };
  return (
    <PatternForm
      title="Edit the pattern"
      action="Save"
      draft={opened}
      save={save}
      onClose={onClose}
    />
  );
}

export function MergeDialog({ patterns, onClose }: { patterns: Pattern[]; onClose: () => void }) {
  const [kept, setKept] = useState(patterns[0]?.id);
  const run = async () => {
    const others = patterns.map((it) => it.id).filter((id) => id !== kept);
    await operate("POST", `/patterns/${kept}/merge`, () => ({ patterns: others }));
    navigate(`/patterns/${kept}`);
  };
  return (
    <Dialog
      title={`Merge ${plural(patterns.length, "pattern")}`}
      onClose={onClose}
      submit={{ label: "Merge", run }}
    >
      <fieldset class="choices">
        <legend>Keep the name, category and state of</legend>
        {patterns.map(({ id, name, state, errors }) => (
          <label key={id}>
            <input type="radio" name="kept" checked={id === kept} onChange={() => setKept(id)} />
            <span class="grow">
              <span class="clamped">{visible(name)}</span>
              <span class="muted">
                {state} · {plural(errors, "error")}
              </span>
            </span>
          </label>
        ))}
      </fieldset>
      <p class="muted">
        It takes the others' rules, and links to them lead to it. Each merge can be undone on its
        page.
      </p>
    </Dialog>
  );
}

export function DeleteDialog({ pattern, onClose }: { pattern: Pattern; onClose: () => void }) {
  const run = async () => {
    await operate("DELETE", `/patterns/${pattern.id}`, () => undefined);
    navigate("/patterns");
  };
  return (
    <Dialog
      title="Delete this pattern?"
      onClose={onClose}
      submit={{ label: "Delete", look: "danger", run }}
    >
      <p class="muted">
        Its name, rules and note go, and patterns that were merged into it come back. Its errors
        stay, and those that recur become patterns again; to hear no more of them, ignore the
        pattern instead.
      </p>
    </Dialog>
  );
}
