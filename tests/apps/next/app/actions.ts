"use server";

import { redirect } from "next/navigation";
import { record, search } from "../../shop";

export async function find(words: string) {
  return search(words);
}

export async function like() {
  return ++record.likes;
}

export async function buyNow() {
  record.orders.push("buy-now");
}

export async function checkOut(form: FormData) {
  record.orders.push(`card ${form.get("card")}`);
}

export async function sendMessage(_sent: boolean, form: FormData) {
  record.messages.push(`${form.get("message")}`);
  return true;
}

export async function openFeatured() {
  redirect("/posts/paid");
}
