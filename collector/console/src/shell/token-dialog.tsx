import type { Question } from "../api/tokens";
import { Dialog } from "../ui/controls";
import { Callout } from "../ui/page";

const NAME_KEY = "spanwarden.name";

export function TokenDialog({ question: { role, refused, answer } }: { question: Question }) {
  const operating = role === "operate";
  const run = (field: (name: string) => string) => {
    if (operating) localStorage.setItem(NAME_KEY, field("name"));
    answer({ token: field("token"), name: field("name") });
  };
  return (
    <Dialog
      title={operating ? "Act as the operator" : "This console needs a token"}
      onClose={() => answer(null)}
      submit={{ label: "Continue", run }}
    >
      {refused && <Callout tone="critical">The collector refused that token.</Callout>}
      <p class="muted">
        {operating ? (
          <>
            Decisions need a token that the agent does not have. The collector printed one at its
            first start in a terminal; <code>spanwarden token</code> replaces it.
          </>
        ) : (
          <>
            Enter the value of <code>auth.read_token</code>.
          </>
        )}{" "}
        The token is kept until this tab closes.
      </p>
      <label>
        {operating ? "Operator token" : "Read token"}
        <input
          name="token"
          type="password"
          required
          pattern="\s*[ -~]+\s*"
          title="A token has only ASCII characters"
          autocomplete="off"
        />
      </label>
      {operating && (
        <label>
          Your name, for the record
          <input
            name="name"
            required
            maxLength={100}
            defaultValue={localStorage.getItem(NAME_KEY) ?? ""}
          />
        </label>
      )}
    </Dialog>
  );
}
