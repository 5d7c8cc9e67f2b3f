// An OpenID Connect provider on loopback: node provider.mjs CALLBACK_URL STATE_FILE. It prints its
// address. The file is read at each use: {groups: {name: [group]}, away, in_id_token}.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [callback, stateFile] = process.argv.slice(2);
const state = () => JSON.parse(readFileSync(stateFile, "utf8"));
const server = createServer();
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
// Another host than the collector's, so that the browser treats it as another site.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "spanwarden",
      client_secret: "secret-of-the-tests",
      redirect_uris: [callback],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  conformIdTokenClaims: !state().in_id_token,
  issueRefreshToken: () => state().in_id_token,
  rotateRefreshToken: true,
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  cookies: { keys: ["key-of-the-tests"] },
  findAccount: (_context, name) => ({
    accountId: name,
    claims: () => ({
      sub: name,
      email: `${name}@example.test`,
      email_verified: name !== "unverified",
      groups: state().groups[name],
    }),
  }),
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, issuer).searchParams.get("name");
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    response.end('<form><input name="name" aria-label="Name"><button>Log in</button></form>');
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) => {
  if (state().away) request.socket.destroy();
  else if (request.url.startsWith("/interaction/")) void interact(request, response);
  else serve(request, response);
});
console.log(`issuer ${issuer}`);
