import type { MatchRule } from "../api/schema";
import { words } from "../format";
import { IconButton } from "../ui/controls";
import { Icon } from "../ui/icon";
import { Passage } from "../ui/text";

const CONDITIONS = {
  message: "Message matches",
  tool: "Tool is",
  provider: "Provider is",
  error_type: "Error type is",
  status: "HTTP status is",
  template: "Template is",
};
const NAMES = Object.keys(CONDITIONS) as (keyof MatchRule)[];

export const BLANK_RULE: MatchRule = { message: "" };

/** An empty condition asks for errors that have no such part, so it differs from a missing one. */
function conditionsOf(rule: MatchRule): (keyof MatchRule)[] {
  return NAMES.filter((name) => rule[name] !== undefined);
}

export function RuleFacts({ rule }: { rule: MatchRule }) {
  return (
    <dl class="arguments">
      {conditionsOf(rule).map((name) => (
        <div key={name}>
          <dt>{words(name)}</dt>
          <dd>
            {rule[name] ? <Passage text={String(rule[name])} /> : <span class="faint">none</span>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

interface RuleProps {
  title: string;
  rule: MatchRule;
  onChange: (rule: MatchRule) => void;
  onRemove?: () => void;
}

function Rule({ title, rule, onChange, onRemove }: RuleProps) {
  const given = conditionsOf(rule);
  const others = NAMES.filter((name) => !given.includes(name));
  const set = (name: string, text: string) =>
    onChange({ ...rule, [name]: name === "status" ? Number(text.replace(/\D/g, "")) : text });
  return (
    <fieldset class="rule">
      <legend>{title}</legend>
      {given.map((name) => (
        <div key={name} class="line">
          <label class="grow">
            <span>{CONDITIONS[name]}</span>
            <input
              class="mono"
              spellcheck={false}
              value={rule[name] || ""}
              onInput={(event) => set(name, event.currentTarget.value)}
              placeholder={name === "message" ? "a regular expression" : "none"}
              required={name === "message"}
              inputMode={name === "status" ? "numeric" : "text"}
              maxLength={name === "status" ? 3 : undefined}
            />
          </label>
          <IconButton
            icon="error"
            label={`Drop the condition on the ${words(name)}`}
            onClick={() => onChange({ ...rule, [name]: undefined })}
          />
        </div>
      ))}
      <div class="line">
        {others.length > 0 && (
          <select
            aria-label="Add a condition"
            value=""
            onChange={(event) => set(event.currentTarget.value, "")}
          >
            <option value="">Add a condition</option>
            {others.map((name) => (
              <option key={name} value={name}>
                {CONDITIONS[name]}
              </option>
            ))}
          </select>
        )}
        <span class="grow" />
        {onRemove && (
          <button type="button" class="quiet" onClick={onRemove}>
            Remove this rule
          </button>
        )}
      </div>
    </fieldset>
  );
}

export function RuleEditor({
  rules,
  onChange,
}: {
  rules: MatchRule[];
  onChange: (rules: MatchRule[]) => void;
}) {
  return (
    <>
      {rules.map((rule, index) => (
        <Rule
          key={index}
          title={index ? `Or rule ${index + 1}` : "Rule 1"}
          rule={rule}
          onChange={(changed) => onChange(rules.with(index, changed))}
          onRemove={rules.length > 1 ? () => onChange(rules.toSpliced(index, 1)) : undefined}
        />
      ))}
      <div class="line">
        <p class="grow muted">An error must meet every condition of one rule.</p>
        <button type="button" onClick={() => onChange([...rules, BLANK_RULE])}>
          <Icon name="plus" />
          Add a rule
        </button>
      </div>
    </>
  );
}
