// An empty shell under a strict Content-Security-Policy, and GraphQL for everything else.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { buildSchema, graphql } from "graphql";
import { findPost, record, search } from "../shop";

const schema = buildSchema(`
  type Post { id: ID!, title: String!, teaser: String!, body: String!, paid: Boolean! }
  type Query { post(id: ID!): Post, search(words: String!): [String!]!, featured: String! }
  type Mutation { like: Int!, buyNow: Int!, checkout(card: String!): Int!, contact(message: String!): Boolean! }
`);

const rootValue = {
  post: ({ id }: { id: string }) => findPost(id),
  search: ({ words }: { words: string }) => search(words),
  featured: "/posts/paid",
  like: () => ++record.likes,
  buyNow: () => record.orders.push("buy-now"),
  checkout: ({ card }: { card: string }) => record.orders.push(`card ${card}`),
  contact: ({ message }: { message: string }) => record.messages.push(message) > 0,
};

const client = readFileSync(new URL("client.js", import.meta.url));

const server = createServer(async (request, response) => {
  const send = (type: string, body: string | Buffer) => response.setHeader("content-type", type).end(body);
  if (request.url === "/client.js") return send("text/javascript", client);
  if (request.url === "/api/record") return send("application/json", JSON.stringify(record));
  if (request.url === "/graphql") {
    const { query = "", variables } = (await json(request).catch(() => ({}))) as { query?: string; variables?: Record<string, unknown> };
    const result = await graphql({ schema, rootValue, source: query, variableValues: variables });
    return send("application/json", JSON.stringify(result));
  }
  const nonce = randomUUID();
  response.setHeader(
    "content-security-policy",
    `default-src 'none'; script-src 'nonce-${nonce}' 'strict-dynamic'; connect-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'`,
  );
  send(
    "text/html; charset=utf-8",
    `<!doctype html><html lang="en"><head><title>Outfitters</title><script defer nonce="${nonce}" src="/client.js"></script></head><body><div id="root"></div></body></html>`,
  );
});

server.listen(Number(process.env.PORT ?? 0), "127.0.0.1", () => {
  console.log(`Local: http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
