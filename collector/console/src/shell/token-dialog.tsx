import { me, signInPath } from "../api/me";
import type { Question } from "../api/tokens";
import { useCell } from "../cell";
import { Dialog } from "../ui/controls";
import { Callout } from "../ui/page";

const NAME_KEY = "spanwarden.name";

export function TokenDialog({ question: { role, refused, answer } }: { question: Question }) {
  const operating = role === "operate";
  const reader = useCell(me);
  const asksFor = reader?.can_sign_in ? "Sign in to this console" : "This console needs a token";
  const run = (field: (name: string) => string) => {
    if (operating) localStorage.setItem(NAME_KEY, field("name"));
    answer({ token: field("token"), name: field("name") });
  };
  return (
    <Dialog
      title={operating ? "Act as the operator" : asksFor}
      onClose={() => answer(null)}
      submit={{ label: "Continue", run }}
    >
      {refused && <Callout tone="critical">The collector refused that token.</Callout>}
      {reader?.can_sign_in && (
        <>
          {reader.signed_in && (
            <Callout tone="warning">
              {reader.name} may not {operating ? "operate" : "read"} this project.
            </Callout>
          )}
          <a class="button primary" href={signInPath(reader.signed_in)} target="_self">
            {reader.signed_in ? "Use another account" : "Sign in with your account"}
          </a>
        </>
      )}
      <p class="muted">
        {operating ? (
          <>
            Decisions need a token that the agent does not have. The collector printed one at its
            first start in a terminal; <code>spanwarden token</code> replaces it.
          </>
        ) : (
          <>
            {reader?.can_sign_in ? "Or enter" : "Enter"} a named token for this project, or the
            value of <code>auth.read_token</code>.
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
          Your name, unless the token has one
          <input name="name" maxLength={100} defaultValue={localStorage.getItem(NAME_KEY) ?? ""} />
        </label>
      )}
    </Dialog>
  );
}
