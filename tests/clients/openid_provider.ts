// An OpenID provider on loopback, at which any name signs in with any password.
//
//   openid_provider.ts PORT REDIRECT_URI

import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2) as [string, string];
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "firetrident", client_secret: "dummy-secret", redirect_uris: [redirect] }],
  claims: { profile: ["preferred_username"], email: ["email"] },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({ sub: name, preferred_username: name, email: `${name}@example.test` }),
  }),
});
provider.listen(Number(port), "127.0.0.1", () => console.log("ready"));
