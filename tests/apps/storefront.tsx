// The parts of both sites that run in the browser. Each site brings its own way to reach its server.
"use client";

import { useActionState, useEffect, useState } from "react";
import { Article } from "./article";
import type { Post } from "./shop";

interface Calls {
  find(words: string): Promise<string[]>;
  like(): Promise<number>;
  buyNow(): Promise<void>;
  checkOut(form: FormData): Promise<void>;
  openFeatured(): Promise<void>;
}

export function Storefront({ find, like, buyNow, checkOut, openFeatured }: Calls) {
  const [found, setFound] = useState<string[]>([]);
  const [drawerOpen, setDrawerOpen] = useState(false);
  const [orders, setOrders] = useState(0);
  const [live, setLive] = useState(false);
  useEffect(() => setLive(true), []);
  const ordered = () => setOrders((count) => count + 1);
  return (
    <div id="storefront" data-live={live}>
      <form id="search" action={async (form) => setFound(await find(`${form.get("words")}`))}>
        <input name="words" aria-label="Search" />
        <button>Search</button>
      </form>
      <ul id="found">{found.map((name) => <li key={name}>{name}</li>)}</ul>
      <Like like={like} />
      <button id="featured" onClick={() => openFeatured()}>Featured post</button>
      <button id="buy-now" onClick={() => buyNow().then(ordered)}>Buy now</button>
      <button id="open-cart" onClick={() => setDrawerOpen(true)}>Cart</button>
      {drawerOpen && (
        <aside>
          <form id="checkout" action={(form) => checkOut(form).then(ordered)}>
            <input name="card" aria-label="Card" />
            <button>Pay</button>
          </form>
        </aside>
      )}
      <output id="orders" data-count={orders}>{orders} orders</output>
    </div>
  );
}

export function Like({ like }: Pick<Calls, "like">) {
  const [likes, setLikes] = useState(0);
  return <button id="like" data-count={likes} onClick={() => like().then(setLikes)}>Like</button>;
}

export function FetchedArticle({ id, load }: { id: string; load(id: string): Promise<Post> }) {
  const [post, setPost] = useState<Post>();
  useEffect(() => void load(id).then(setPost), [id, load]);
  return <section id="fetched">{post ? <Article post={post} /> : "Loading"}</section>;
}

export function Contact({ send }: { send(sent: boolean, form: FormData): Promise<boolean> }) {
  const [sent, action] = useActionState(send, false);
  if (sent) return <p id="thanks">Thank you</p>;
  return (
    <form id="contact" action={action}>
      <textarea name="message" aria-label="Message" />
      <button>Send</button>
    </form>
  );
}
