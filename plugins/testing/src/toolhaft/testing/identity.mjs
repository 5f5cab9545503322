// An OpenID Connect provider on loopback. Each line of standard input holds all its settings, and is answered by its URL.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const LOGIN_PAGE = `<!doctype html><html lang="en"><title>Sign in</title><link rel="icon" href="data:,">
<form method="post"><label>User <input name="login" autofocus></label><button>Sign in</button></form>`;
const HOUR = 3600;

const keys = {};
const cookieKey = randomUUID();
let settings, provider, answer;

function key(kid) {
  keys[kid] ??= generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  return { ...keys[kid], kid, alg: "RS256", use: "sig" };
}

function configured(issuer) {
  const grant_types = ["authorization_code", "refresh_token"];
  const claims = Object.values(settings.users).flatMap(Object.keys);
  return new Provider(issuer, {
    clients: [{ ...settings.client, grant_types }],
    jwks: { keys: settings.keys.map(key) },
    cookies: { keys: [cookieKey] },
    claims: { openid: ["sub", ...new Set(claims)], profile: [], email: [] },
    scopes: ["openid", "offline_access", "profile", "email", "tools"],
    conformIdTokenClaims: false,
    findAccount: (ctx, sub) => ({ accountId: sub, claims: () => ({ ...settings.users[sub], sub }) }),
    extraTokenClaims: (ctx, token) => settings.users[token.accountId],
    issueRefreshToken: (ctx, client) => client.grantTypeAllowed("refresh_token"),
    expiresWithSession: () => false,
    renderError: (ctx, out) => (ctx.body = out),
    ttl: {
      ...Object.fromEntries(["Grant", "Interaction", "RefreshToken", "Session"].map((name) => [name, HOUR])),
      AccessToken: settings.lifetime,
      IdToken: settings.lifetime,
    },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        useGrantedResource: () => true,
        getResourceServerInfo: (ctx, audience) => ({ audience, scope: "tools", accessTokenFormat: "jwt" }),
      },
    },
  });
}

// Any known user may sign in with no password, and consents to all that the client asks.
async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!Object.hasOwn(settings.users, accountId)) {
    return response.writeHead(accountId ? 403 : 200, { "content-type": "text/html" }).end(LOGIN_PAGE);
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope ?? "");
  for (const resource of [params.resource ?? []].flat()) grant.addResourceScope(resource, "tools");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const server = createServer((request, response) => {
  if (!request.url.startsWith("/interaction/")) return answer(request, response);
  signIn(request, response).catch((error) => response.writeHead(400).end(String(error)));
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;

console.info = console.error;
for await (const line of createInterface({ input: process.stdin })) {
  settings = JSON.parse(line);
  provider = configured(issuer);
  answer = provider.callback();
  console.log(issuer);
}
process.exit();
