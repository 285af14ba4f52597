import { useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import type { Post } from "../shop";
import { Contact, FetchedArticle, Storefront } from "../storefront";

async function graphql<T>(query: string, variables: object = {}): Promise<T> {
  const response = await fetch("/graphql", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ query, variables }),
  });
  if (!response.ok) throw new Error(`GraphQL answered ${response.status}`);
  return Object.values<T>((await response.json()).data)[0];
}

function go(path: string) {
  history.pushState(null, "", path);
  dispatchEvent(new PopStateEvent("popstate"));
}

function onNavigation(listener: () => void) {
  addEventListener("popstate", listener);
  return () => removeEventListener("popstate", listener);
}

const load = (id: string) => graphql<Post>("query($id: ID!) { post(id: $id) { id title teaser body paid } }", { id });

const send = (_sent: boolean, form: FormData) =>
  graphql<boolean>("mutation($message: String!) { contact(message: $message) }", Object.fromEntries(form));

function Page() {
  const path = useSyncExternalStore(onNavigation, () => location.pathname);
  if (path === "/contact") return <Contact send={send} />;
  if (path === "/reader") return <FetchedArticle key={path} id="paid" load={load} />;
  if (path.startsWith("/posts/")) return <FetchedArticle key={path} id={path.slice("/posts/".length)} load={load} />;
  return (
    <Storefront
      find={(words) => graphql("query($words: String!) { search(words: $words) }", { words })}
      like={() => graphql("mutation { like }")}
      buyNow={() => graphql("mutation { buyNow }")}
      checkOut={(form) => graphql("mutation($card: String!) { checkout(card: $card) }", Object.fromEntries(form))}
      openFeatured={async () => go(await graphql("query { featured }"))}
    />
  );
}

const links = { home: "/", free: "/posts/free", paid: "/posts/paid", reader: "/reader", contact: "/contact" };

createRoot(document.getElementById("root") as HTMLElement).render(
  <>
    <nav>
      {Object.entries(links).map(([name, path]) => (
        <a key={name} id={`to-${name}`} href={path} onClick={(event) => (event.preventDefault(), go(path))}>{name} </a>
      ))}
    </nav>
    <main>
      <Page />
    </main>
  </>,
);
