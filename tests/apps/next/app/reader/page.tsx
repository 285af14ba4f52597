"use client";

import { FetchedArticle } from "../../../storefront";

const load = async (id: string) => (await fetch(`/api/posts/${id}`)).json();

export default function Reader() {
  return <FetchedArticle id="paid" load={load} />;
}
